"""An If, Loop or Scan breaks one of TensorRT's restrictions.

Both branches of an If must give outputs of the same shape, and a loop's carried values must keep theirs.
Sizes that depend on the data are allowed only outside of both. PyTorch exports an If for each `squeeze` of
a dynamic dimension, so many of these Ifs are never really needed.

Constant folding with static shapes removes those. Otherwise pad the branches to one shape, or unroll the loop.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/4603
- https://github.com/NVIDIA/TensorRT/issues/2582
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Rewrite, Rule, Strength, events

from .. import common
from ..wording import about

_KNOWN = (
    r"IIfConditional\w*|IRecurrenceLayer|ILoopOutputLayer|ITripLimitLayer|IIteratorLayer|setRecurrence|Loop API is not"
    r"|only allowed in the top-level scope|If conditional|(?:then|else)[-_ ]?(?:branch|graph|subgraph)"
    r"|[Ss]can (?:output|input)|trip[- ](?:count|limit)|nested (?:loops?|conditionals?|structures)"
    r"|(?:inside|within) (?:of )?an? (?:loop|conditional)"
)


def detect(case: Case) -> Iterator[Match]:
    for event, _ in case.saying(_KNOWN):
        if not re.search(r"same type|CHECK\(", event.reason) and (event.from_tensorrt or "Layer" in event.reason):
            yield Match(event, Strength.DECISIVE, about(case, event))
    for report in case.failures_of(events.ParserError):
        if report.op in events.CONTROL_FLOW_OPS and report.reason:
            yield Match(report, Strength.WEAK, about(case, report))


def suspects(case: Case, match: Match) -> Iterator[str]:
    assert case.model
    return (node.name for node in case.model.nodes(*events.CONTROL_FLOW_OPS))


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    yield from common.fold_constants(case)
    yield Rewrite("unroll-loops")
    yield from common.static_shapes(case)
    if "nested structures" in match.event.wording:
        yield Advice("nest Ifs and Loops less deeply, for example by writing an inner If as a Where")
    elif re.search(r"Recurrence|[Ll]oop", match.event.wording):
        yield Advice("give the loop's values a fixed size, padded and masked, or unroll the loop")
    else:
        yield Advice("give both branches one shape; in PyTorch, index with x[:, 0] in place of a squeeze")


RULE = Rule("control-flow", __doc__, detect, remedies, suspects=suspects)
