"""Separates the errors that ended a build from those that it survived."""

import re

from ..log import events as ev
from ..log.records import Level

# After these, every later CUDA call in the process fails too.
STICKY_CUDA_ERROR = r"illegal memory access|misaligned address|illegal instruction|unspecified launch failure"
_LACK_OF_MEMORY = re.compile(r"insuff?icient (?:memory|workspace)|oom error")
_FRESH_START = re.compile(r"Trying to create engine from model files")
_HARMLESS_ERROR = re.compile(
    r"Deserialize engine failed because file path|deserialize (?:backend context from )?engine from|open error"
    r"|Try (?:in|de)creasing the workspace size with IBuilderConfig::setMaxWorkspaceSize\(\) if|PyCUDA WARNING"
    r"|current device memory allocations dump|HybridGlobWriter|Could not register plugin creator"
)


def live_events(events: list[ev.Event]) -> list[ev.Event]:
    """The events since the last sign that all was well."""
    start = 0
    for index, event in enumerate(events):
        if (isinstance(event, ev.Progress) and event.phase == "finished") or _FRESH_START.search(event.wording):
            start = index + 1
    return events[start:]


def fatal_events(live: list[ev.Event]) -> list[ev.Event]:
    fatal: list[ev.Event] = []
    # Myelin has a single tactic, so skipping it leaves the layer nothing, unless the build then moves on.
    attempts: list[ev.Event] = []
    for index, event in enumerate(live):
        if isinstance(event, ev.SkippedTactic):
            last_tactic = event.tactic == 0 and not _LACK_OF_MEMORY.search(event.reason) and _from_myelin(event)
            attempts += [event] if last_tactic or re.search(STICKY_CUDA_ERROR, event.reason) else []
        elif isinstance(event, ev.Progress) and event.node and attempts:
            attempts = [a for a in attempts if re.search(STICKY_CUDA_ERROR, a.reason) or _same_layer(live, a, event)]
        elif event.level == Level.ERROR and not _survived(event, live[index + 1 : index + 12]):
            explained = isinstance(event, ev.ForeignNodeFailure | ev.FollowOn | ev.Crash) or not event.from_tensorrt
            fatal += [a for a in attempts if explained or re.search(STICKY_CUDA_ERROR, a.reason)]
            fatal.append(event)
            attempts = []
    return fatal + attempts


def _from_myelin(event: ev.SkippedTactic) -> bool:
    return bool(re.search(r"(?i)myelin|autotun|CHECK|\[\w*(?:\.cpp|\.h)?:|shape inference|NVRTC", event.wording))


def _same_layer(live: list[ev.Event], attempt: ev.Event, progress: ev.Progress) -> bool:
    earlier = live[: attempt.position - live[0].position]
    timed = next((e.node for e in reversed(earlier) if isinstance(e, ev.Progress) and e.node), None)
    return timed == progress.node


def _survived(error: ev.Event, following: list[ev.Event]) -> bool:
    if isinstance(error, ev.TacticMemory) or _HARMLESS_ERROR.search(error.wording):
        return True
    if "DLA" in error.wording:
        return any("falling back to GPU" in event.wording for event in following[:3])
    if re.search(r"OutOfMemory|out of memory|Requested amount of GPU memory|[aA]llocate::", error.wording):
        # The builder moves on to the next tactic; if none is left, a later error says so.
        return any(isinstance(e, ev.SkippedTactic) and _LACK_OF_MEMORY.search(e.reason) for e in following)
    return False
