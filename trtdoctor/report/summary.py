"""Wording that every format shares."""

from pathlib import Path

from ..diagnosis import Diagnosis, Fix
from ..text import one_line, plural, size

_OUTCOMES = {
    "built": "no failure: it builds",
    "failed": "build failed",
    "stalled": "build stalled",
    "unknown": "no failure found",
}


def headline(diagnosis: Diagnosis) -> str:
    environment = diagnosis.environment
    gpu = environment.gpu or ("no GPU" if environment.surveyed else None)
    gpu = f"{gpu} ({size(environment.gpu_memory)})" if environment.gpu and environment.gpu_memory else gpu
    parts = [", ".join(filter(None, [environment.builder or "TensorRT version not in the log", gpu]))]
    if diagnosis.model:
        parts.append(f"{Path(diagnosis.model).name}, {plural(diagnosis.node_count or 0, 'node')}")
    outcome = "not built" if diagnosis.error and not diagnosis.causes else _OUTCOMES[diagnosis.outcome]
    if len(diagnosis.runs) > 1:
        failed = sum(run.outcome == "failed" for run in diagnosis.runs)
        outcome = f"{failed} of {len(diagnosis.runs)} builds failed, the last so" if failed else outcome
    return one_line(" \u00b7 ".join([*parts, outcome]))


def preferred_command(fix: Fix) -> str | None:
    return next(iter(fix.commands.values()), None)
