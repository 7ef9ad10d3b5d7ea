"""The libraries that were loaded don't belong together.

"Compiled against X but running against Y", an undefined symbol, or a cuBLAS or cuDNN status error means that the
process picked up another version of a library than TensorRT needs, often the copy that ships with PyTorch.
The warning "linked against X but loaded Y" alone is usually harmless.

Install the versions that this TensorRT was built for, and put them first on the library path.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/1773
- https://github.com/NVIDIA/TensorRT/issues/2580
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, Match, Remedy, Retry, Rule, Strength, events

from ..wording import gist

_CLASH = (
    r"undefined symbol|version `[\w.]+' not found|myelinVersionMismatch|cuBLAS error \d+ querying"
    r"|procedure (?:entry point|could not be)|CU(?:BLAS|DNN)_STATUS_(?!ALLOC_FAILED)\w+"
    r"|(?i:(?:cudnn|cublas|library) version (?:mismatch|incompatib))|Could not initialize cu(?:dnn|blas)"
)


def detect(case: Case) -> Iterator[Match]:
    for event, found in case.saying(r"[Cc]ompiled against (\S+) ([\d.]*\d) but running against \S+ ([\d.]*\d)"):
        yield Match(event, Strength.DECISIVE, f"TensorRT needs {found[1]} {found[2]}, but {found[3]} was loaded")
    for event, _ in case.saying(_CLASH):
        yield Match(event, Strength.CERTAIN, f"a library doesn't match the one that was built against: {gist(event)}")
    for event in case.failures_of(events.BuilderError):
        if re.match(r"(?i)cu(?:dnn|blas)", event.kind) and "ALLOC" not in event.wording:
            yield Match(
                event, Strength.LIKELY, f"{event.kind.split()[0]} failed, most often for a wrong version: {gist(event)}"
            )


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    yield Advice("install the versions that this TensorRT was built for, and put them first on the library path")
    if "setupHeuristic" in match.event.wording:
        yield Advice("on CUDA 10.2, install its cuBLAS patches")
        if case.before((8, 6)) or not case.version:
            yield Retry(
                "turn off the cuBLASLt tactics (before 8.6)", case.settings.with_tactic_sources(CUBLAS_LT=False)
            )
    yield Advice("build in a process that doesn't import PyTorch first, since it loads its own copies")
    yield Advice("see which versions are found, and which clash", "trtdoctor env")


RULE = Rule("library-mismatch", __doc__, detect, remedies, Fault.ENVIRONMENT)
