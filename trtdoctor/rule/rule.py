"""A rule: one cause of failed builds, with how to know it and what to try."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, IntEnum

from ..log.events import Event
from .case import Case
from .remedy import Remedy


class Strength(IntEnum):
    """How well a rule explains an error. The strongest match on an error wins it."""

    FALLBACK = 0  # says that the build failed, not why
    WEAK = 1  # the general kind of error, such as any assertion
    LIKELY = 2  # a keyword
    CERTAIN = 3  # a known message
    DECISIVE = 4  # context that overrules what the message itself suggests


class Fault(Enum):
    """Where a cause lies, which decides how it is searched for and whether it is worth a bug report."""

    GRAPH = "graph"
    MEMORY = "memory"
    CRASH = "crash"
    STALL = "stall"
    SETTINGS = "settings"
    ENVIRONMENT = "environment"


@dataclass
class Match:
    event: Event
    strength: Strength
    message: str
    evidence: list[Event] = field(default_factory=list)  # earlier events that show why
    nodes: list[str] = field(default_factory=list)  # left empty, the nodes that the log names
    details: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)


def _nothing(case: Case, match: Match) -> list[str]:
    return []


@dataclass(frozen=True)
class Rule:
    """`suspects` gives the ONNX nodes to try first where the log names none; it runs only with a model."""

    id: str
    manual: str | None
    detect: Callable[[Case], Iterable[Match]]
    remedies: Callable[[Case, Match], Iterable[Remedy]]
    fault: Fault = Fault.GRAPH
    suspects: Callable[[Case, Match], Iterable[str]] = _nothing

    @property
    def page(self) -> str:
        return inspect.cleandoc(self.manual or "")

    @property
    def title(self) -> str:
        return self.page.partition("\n")[0]
