"""DLA can't take a layer or a setting.

DLA, the accelerator in Jetson and DRIVE devices, runs a small set of layers, in FP16 or INT8, with static
shapes. Without GPU fallback, one other layer fails the build. Its regions are called ForeignNodes, like Myelin's.

Allow GPU fallback, or build for the GPU.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/2252
- https://github.com/NVIDIA/TensorRT/issues/1108
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Retry, Rule, Strength, events

from .. import common
from ..wording import gist

_DLA = (
    r"(?<![A-Za-z])DLA(?![A-Za-z])|isDLA|NVMEDIA_DLA|NvMediaDla|cu[dD][lL][aA]|dla[A-Z/]|\bkNVM\b|[nN]vm(?:Region|IO)"
    r"|DLA_?[Cc]ore"
)


def detect(case: Case) -> Iterator[Match]:
    for event in case.failures:
        text = event.wording
        # The parser mentions DLA in messages about UINT8 and zero points that have nothing to do with it.
        if re.search(_DLA, text) and not re.search(r"UINT8|&&&&", text) and not isinstance(event, events.FollowOn):
            yield Match(event, Strength.CERTAIN, f"DLA can't take this network: {gist(event)}")
        elif isinstance(event, events.ForeignNodeFailure):
            on_dla = any(case.logged(rf"\[DlaLayer\] {re.escape(event.node or '')}|\(DLA\)|\(DLA\[", event))
            if on_dla or (case.settings.has("useDLACore") and not case.settings.has("allowGPUFallback")):
                yield Match(event, Strength.CERTAIN, "DLA's compiler can't compile this region")


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    settings = case.settings
    if not settings.has("allowGPUFallback") and "not available" not in match.event.wording:
        yield Retry("let the layers that DLA can't take run on the GPU", settings.with_option("allowGPUFallback"))
    if settings.is_dynamic:
        yield from common.static_shapes(case)
    if settings.has("useDLACore"):
        yield Retry("build for the GPU", settings.without("useDLACore", "allowGPUFallback", "buildDLAStandalone"))
    else:
        yield Advice("build for the GPU, or move the layers that DLA can't take to it")


RULE = Rule("dla-unsupported", __doc__, detect, remedies)
