"""The typed events that rules read. A log becomes a list of these."""

from dataclasses import dataclass
from typing import Literal

from .records import Level

Phase = Literal["setup", "parsing", "optimizing", "timing tactics", "generating the engine", "finished"]
CONTROL_FLOW_OPS = ("If", "Loop", "Scan")


@dataclass(kw_only=True, eq=False, repr=False)
class Event:
    """Any message. `reason` is its core, with error codes, source locations and its node's name taken out."""

    line: int
    level: Level
    text: str
    reason: str
    from_tensorrt: bool = True
    count: int = 1
    position: int = 0  # its place among the log's events; several can share a line
    node: str | None = None
    op: str | None = None
    source: str = ""  # the TensorRT file and function that raised it

    @property
    def wording(self) -> str:
        """The whole message less its node's name, which is the user's word and not TensorRT's."""
        return self.text.replace(self.node, "") if self.node and len(self.node) > 3 else self.text


@dataclass(kw_only=True, eq=False, repr=False)
class BuilderError(Event):
    code: int | None = None
    kind: str = ""  # such as "Internal Error", "Myelin" or "OutOfMemory"


class NoImplementation(BuilderError):
    """computeCosts found no tactic for `node`. The warnings before it say why."""


class ForeignNodeFailure(NoImplementation):
    """The same for a region compiled as a whole, by Myelin or for DLA."""


@dataclass(kw_only=True, eq=False, repr=False)
class ParserError(Event):
    index: int | None = None  # of the node in its graph
    output: str | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class TacticMemory(Event):
    """A tactic asked for more than the device has. Sizes are in bytes."""

    requested: int
    available: int


@dataclass(kw_only=True, eq=False, repr=False)
class SkippedTactic(Event):
    tactic: int
    requested: int | None = None  # as logged: bytes in some versions, MB in others
    available: int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class MemoryNeed(Event):
    """A layer needs more scratch memory than the workspace gives it. Sizes are in bytes."""

    needed: int
    available: int


@dataclass(kw_only=True, eq=False, repr=False)
class Region(Event):
    """The ONNX nodes inside the ForeignNode `node`."""

    members: list[str]


@dataclass(kw_only=True, eq=False, repr=False)
class Progress(Event):
    """The build reached a phase, or began work on `node`."""

    phase: Phase


@dataclass(kw_only=True, eq=False, repr=False)
class Crash(Event):
    signal: str


@dataclass(kw_only=True, eq=False, repr=False)
class Stopped(Event):
    """trtdoctor's supervisor saw the build go quiet, or ended it."""

    activity: str  # "busy" or "idle"


class FollowOn(Event):
    """An error that only says that something before it failed."""
