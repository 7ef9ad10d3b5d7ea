"""A size has to be known at build time, and isn't.

Some layers need a dimension, such as the channel count or a squeezed axis, to be constant. Others can't
take part in computing a shape. A size that depends on the data, from NonZero or from a Range over a
computed length, is allowed in few places. TensorRT often blames a later node than the one that makes it.

Make the dimension static. For a data-dependent size, constant folding can't help: pad to a fixed
size, or pass the length in as an input.

Sources:

- https://github.com/modelscope/modelscope/issues/1576
- https://github.com/ryouchinsa/sam-cpp-macos/issues/12
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Rewrite, Rule, Strength, events

from .. import common
from ..wording import about

_KNOWN = (
    r"from a dynamic shape|cannot be used to compute a shape tensor|applied to shape tensor|[Dd]ata-dependent shape"
    r"|must be (?:a )?build[- ]time constant|dynamically shaped"
    r"|[Cc]hannel (?:dimension|count|axis).{0,40}(?:dynamic|constant)|(?:cannot|can't|must not) be dynamic"
    r"|must be (?:known|static) at build"
)
_HINTS = (
    r"isDynamic|dynamic (?:shape|dim|axes|input|channel)|shape tensor|build[- ]time|wildcard|symbolicRep|\bDDS\b"
    r"|must be static|static (?:shape|dim)|runtime dimension"
)


def detect(case: Case) -> Iterator[Match]:
    for event, _ in case.saying(_KNOWN):
        yield _match(case, event, Strength.CERTAIN)
    for event, _ in case.hinting(_HINTS):
        if not re.search(r"(?i)myelin", event.wording):
            yield _match(case, event, Strength.LIKELY)
    for event in case.failures:
        if "UNSUPPORTED_NODE_DYNAMIC" in event.wording or "symbolicRep" in event.reason:
            yield _match(case, event, Strength.CERTAIN)


def _match(case: Case, event: events.Event, strength: Strength) -> Match:
    match = Match(event, strength, about(case, event))
    if "symbolicRep" in event.reason:
        match.message = "the builder can't work out a size that depends on an input's values"
    node = case.node_of(case.parser_report(event) or event)
    if case.model and node and (source := case.model.data_dependent_source(node.name)):
        match.nodes = list(dict.fromkeys(filter(None, [event.node, source])))
        match.details.append(f"the size comes from {source}, where it depends on the data")
    return match


def suspects(case: Case, match: Match) -> Iterator[str]:
    assert case.model
    ops = ("OneHot", "Hardmax") if "OneHot" in match.event.wording else ("Loop", "If", "NonZero", "Range", "Compress")
    return (node.name for node in case.model.nodes(*ops))


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if "Squeeze axes" in match.event.wording:
        yield Advice("export again with the squeezed axis given, as in x.squeeze(1) rather than x.squeeze()")
    if match.details or re.search(r"(?i)data-dependent|DDS", match.event.wording):
        yield Advice("give that tensor a fixed size: pad and mask it, or pass its length in as an input")
    else:
        yield from common.fold_constants(case)
    yield Rewrite("lower-ops")
    yield from common.static_shapes(case)
    yield Advice("export the model again with that dimension static")


RULE = Rule("dynamic-dim-unsupported", __doc__, detect, remedies, suspects=suspects)
