"""An assertion inside the builder failed.

This is a bug in TensorRT, or a model that it should have rejected with a better message. The assertion
names TensorRT's source, not your nodes.

Find the nodes with `trtdoctor diagnose`. Constant folding, static shapes, another precision or a
newer release may avoid it. It is worth a bug report.

Sources:

- https://docs.nvidia.com/deeplearning/tensorrt/latest/reference/troubleshooting-reporting.html
- https://github.com/NVIDIA/TensorRT/issues/3883
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Case, Match, Remedy, Rewrite, Rule, Strength, events

from .. import common
from ..wording import gist


def detect(case: Case) -> Iterator[Match]:
    for event in case.failures_of(events.BuilderError):
        if re.search(r"Assertion|Unexpected exception|[Uu]nknown exception|Cask \(|Internal error:", event.wording):
            place = f" in {event.source.partition('::')[0].split()[0].rpartition('/')[2]}" if event.source else ""
            yield Match(event, Strength.WEAK, f"an assertion{place} failed: {gist(event).removeprefix('Assertion ')}")
    for abort, found in case.saying(
        r"\.\./(?:builder|rtSafe)/(?:\w+/)*(\w+\.cpp):\d+: .{0,600}?Assertion `(.{1,300})' failed"
    ):
        yield Match(abort, Strength.LIKELY, f"an assertion in {found[1]} failed: {found[2]}")


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    yield from common.fold_constants(case)
    yield Rewrite("drop-no-ops")
    yield Rewrite("lower-ops")
    yield from common.static_shapes(case)
    yield from common.higher_precision(case)
    yield from common.lowest_effort(case, "lower the optimization level", 2)
    yield from common.upgrade(case, "assertions are bugs, and get fixed")
    yield from common.reduce_and_report(case)


RULE = Rule("internal-assertion", __doc__, detect, remedies)
