"""TensorRT has neither an importer nor a plugin for an op.

The parser takes any op that it doesn't know for a plugin, and looks for one of that name, version and
namespace. So "Plugin not found" means either a custom op whose library isn't loaded, or a standard ONNX op
that this release doesn't support.

Load the plugin's library before parsing. For a standard op, use a newer TensorRT, or replace the op.

Sources:

- https://docs.nvidia.com/deeplearning/tensorrt/latest/reference/troubleshooting-error-messages.html
- https://github.com/DerryHub/BEVFormer_tensorrt/issues/97
"""

from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Rewrite, Rule, Strength, events

from .. import common
from .standard_ops import STANDARD_OPS

_MISSING = (
    r"Plugin not found|(?i:could not find plugin):? (\w+)|Cannot find plugin: (\w+)"
    r"|No importer registered for op: (\w+)$|(\w+) plugin (?:creator version \d+ )?was not found in"
    r"|failed to load (\w+) plugin|getPluginCreators could not be loaded|Cannot deserialize plugin since"
    r"|Could not load plugin library|No checker registered for op: (\w+)$"
)


def detect(case: Case) -> Iterator[Match]:
    for event, found in case.saying(_MISSING):
        yield _match(case, event, next(filter(None, found.groups()), None))
    # With the plugins not loaded, the parse that follows can't succeed.
    if not case.log.progress:
        for event, _ in case.logged(r"Could not load the library of tensorrt plugins"):
            yield Match(event, Strength.FALLBACK, "the library with the model's plugins could not be loaded")


def _match(case: Case, event: events.Event, plugin: str | None) -> Match:
    searched = [found[1] for _, found in case.logged(r"No (?:importer|checker) registered for op: (\w+)", event)]
    op = plugin or case.op_of(event) or (searched[-1] if searched else None)
    node = case.node_of(event)
    if not op and isinstance(event, events.ParserError):  # the paste starts mid-report; the next names the op
        op = next((report.op for report in case.failures_of(events.ParserError) if report.op), None)
    if op in events.CONTROL_FLOW_OPS:
        message = f"an op inside this {op} has no importer and no plugin"
    elif not op:
        message = "a plugin that the model needs is not loaded"
    elif op in STANDARD_OPS and not (node and node.domain):
        message = f"{op} is a standard ONNX op, but {case.version or 'this TensorRT'} has no importer or plugin for it"
    else:
        message = f"no plugin is loaded for the custom op {f'{node.domain}::' if node and node.domain else ''}{op}"
    return Match(event, Strength.CERTAIN, message)


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    yield Rewrite("expand-functions")
    yield Rewrite("lower-ops")
    if "standard ONNX op" in match.message:
        yield from common.upgrade(case, "each release imports more ops")
        yield from common.fold_constants(case)
        yield Advice("replace the op in the source model with ones that TensorRT supports")
        return
    if case.log.facts.environment.tool in ("trtexec", None):
        flag = "--plugins" if case.before((8, 6)) or not case.version else "--staticPlugins"
        yield Advice("load the plugin's library, built for this TensorRT version", f"{flag}=PATH_TO_PLUGIN_LIBRARY")
    else:
        load = 'ctypes.CDLL(PATH_TO_PLUGIN_LIBRARY)\ntrt.init_libnvinfer_plugins(logger, "")'
        yield Advice("load the plugin's library, built for this TensorRT version, before parsing", load)
    if "_TRT" in match.message:
        yield Advice("this is one of classic TensorRT's own plugins; TensorRT-RTX lacks most, and 11.0 dropped some")
    yield Advice("check the node's plugin_version and plugin_namespace against what the library registers")


RULE = Rule("plugin-missing", __doc__, detect, remedies)
