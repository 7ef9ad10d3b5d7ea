"""The build failed with an error that no rule knows.

trtdoctor shows the error as it stands rather than guess at it. `trtdoctor diagnose` can still reduce the
model to the nodes that raise it, and try the fixes that are always safe.

Sources:

- https://docs.nvidia.com/deeplearning/tensorrt/latest/reference/troubleshooting-reporting.html
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Rewrite, Rule, Strength, events

from .. import common
from ..wording import about


def detect(case: Case) -> Iterator[Match]:
    failed_already = False
    for event in case.failures:
        failed_already |= isinstance(event, events.FollowOn)
        if isinstance(event, events.FollowOn | events.Crash) or not (
            event.reason and re.search("[A-Za-z]{3}", event.text)
        ):
            continue
        # Another program's error counts only where it ended a build that was under way.
        exception = re.match(r"[\w.]*(?:Error|Exception): ", event.wording) and case.log.phase not in (None, "finished")
        if event.from_tensorrt or (exception and not failed_already):
            yield Match(
                event, Strength.FALLBACK, f"the build failed with an error that no rule knows: {about(case, event)}"
            )


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if case.model:
        yield from common.fold_constants(case)
        yield Rewrite("expand-functions")
        yield Rewrite("lower-ops")
        yield from common.static_shapes(case)
    yield from common.reduce_and_report(case)
    yield Advice("write a bug report from this result", "trtdoctor report")


RULE = Rule("unknown", __doc__, detect, remedies)
