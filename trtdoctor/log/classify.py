"""Turns records into typed events."""

import re
from typing import Any

from ..text import MIB
from . import events as ev
from . import phrases
from .grammar import parse
from .records import MAX_MESSAGE_CHARS, Level, Record

_CRASH = re.compile(
    phrases.CRASH_LEAD + "(?:" + "|".join(f"(?P<{name}>{words})" for name, words in phrases.CRASHES.items()) + ")"
)
_CRASH_IN_PROSE = re.compile(
    r"^(?:[Ss]egmentation fault|Killed|Aborted) (?:when|while|during|after|on|in|with|by|is|happens)"
)
_LEAD = re.compile(r"(?:Error\[\d+\]: |\d\d?: |[\w/.-]+\.(?:cpp|hpp|h):\d+: |ERROR: |\[[\w.]+\.(?:cpp|h)::[^\]]*\] )+")
_LOCATION = re.compile(r" ?In \S+ at \S+\.(?:cpp|h|hpp):\d+")
_SOURCE = re.compile(r"\[(\w+\.(?:cpp|h)::[^\]]{0,200})\]| In (\S+ at \S+\.(?:cpp|h))|(\S+\.(?:cpp|h)) \(\d+\) - ")
_NO_IMPLEMENTATION = re.compile(
    r"(?i:could not find any implementation) for node (.+?)"
    r"(?:\.? ?due to insufficient workspace.*|, try increasing.*|\.\)\..*|\.\)\s.*|\.?\)?\s*|\.\s*In computeCosts.*)$"
)
_UNNAMED = r"\(Unnamed Layer\* \d+\) \[[\w ]+\]\w*"
_SUBJECTS = [
    re.compile(pattern)
    for pattern in (
        r"\bI\w+Layer (\S+|" + _UNNAMED + "): ",
        r"(?:^|shape constraints: |failed\. |Internal error: )("
        + _UNNAMED
        + r"|\{ForeignNode\[.+?\]\}|[^\s(]\S*): (?!\S+:\d+: )",
        r"(\S+) has no runners",
        r"(?:extent of|computed for|shapes? (?:of|for)) node (" + _UNNAMED + r"|\S+?)\.?(?: |$)",
        r"during getBestTactic: (.+)$",
        r"[Ll]ayer '?(" + _UNNAMED + r"|\S+?)'? (?:\(\w+\): Unsupported|is not supported) on DLA",
        r"Invalid Node - (\S+)",
    )
]
_NOT_A_NODE = re.compile(
    r"(?:[A-Z_]{5,}|Error|Warning|Note|Input|Output|Assertion|Myelin\w*|\w+Error|\w+Exception|msg|what\(\)|error"
    r"|I[A-Z]\w+::\w+|\[?\S+\.(?:cpp|h|hpp|py)\b\S*|\[\S+:\d*)$"
)
_NODE_NAME = re.compile(r'(?:put: "[^"]*"\s+|^)name: "([^"]+)"|Node name: (\S+)')


def to_events(records: list[Record]) -> list[ev.Event]:
    events: list[ev.Event] = []
    block: ev.ParserError | None = None  # the parser reports one error over several records
    # Prose speculates, so it counts only where it is all there is.
    machine_output = not all(record.prose for record in records)
    for record in records:
        if record.prose and machine_output:
            continue
        if block and _extend(block, record):
            block = None if block.reason else block
        elif event := to_event(record):
            event.position = len(events)
            events.append(event)
            block = event if isinstance(event, ev.ParserError) and not event.reason else None
    _blame_inner_nodes([event for event in events if isinstance(event, ev.ParserError)])
    return events


def _blame_inner_nodes(reports: list[ev.ParserError]) -> None:
    """The parser logs a fault inside a body under the If or Loop, and names the node itself only in its final list."""
    first_named = {report.reason: report for report in reversed(reports) if report.op not in ev.CONTROL_FLOW_OPS}
    for report in reports:
        if (
            report.op in ev.CONTROL_FLOW_OPS
            and (inner := first_named.get(report.reason))
            and inner.position > report.position
        ):
            report.op, report.node = inner.op, inner.node or report.node


def to_event(record: Record) -> ev.Event | None:
    """The record's event, or None for verbose chatter."""
    text = record.text[:MAX_MESSAGE_CHARS]
    base: dict[str, Any] = {
        "line": record.line,
        "level": record.level,
        "text": text,
        "reason": text,
        "from_tensorrt": record.from_tensorrt,
        "count": record.count,
    }
    if "[ONNX Layer: " in record.text and (found := re.search(r"ForeignNode (\{.+?\]\}) metadata", text)):
        members = re.findall(r"\[ONNX Layer: (.*?)\](?=\x1f|\x1e|\s*\[ONNX Layer|\s*$)", record.text)
        return ev.Region(**base, node=found[1], members=members)
    event = _memory_event(base) or _supervisor_event(base) or _crash(base)
    if event or record.level < Level.WARNING:
        return event or _progress(base) or _plain(base)
    return _parser_error(base) or _builder_message(base)


def _with(base: dict[str, Any], **changes: object) -> dict[str, Any]:
    return base | changes


def _memory_event(base: dict[str, Any]) -> ev.Event | None:
    text = base["text"]
    if fields := parse("Tactic Device request:", text):
        return ev.TacticMemory(**base, requested=fields["requested"] * MIB, available=fields["available"] * MIB)
    if fields := parse("Exceeded mem budget of", text) or parse("plugin node", text):
        return ev.MemoryNeed(**base, **fields)
    if fields := parse("Skipping tactic", text):
        reason = _LOCATION.sub("", re.sub(r"^exception |^Myelin error: ", "", fields.get("reason", "")))
        sizes = re.search(r"(?:requested size of|requested:) (\d{1,30})(?:, available: (\d{1,30}))?", reason)
        requested, available = (int(size) if size else None for size in (sizes.groups() if sizes else ("", "")))
        return ev.SkippedTactic(
            **_with(base, reason=reason), tactic=fields["tactic"], requested=requested, available=available
        )
    return None


def _supervisor_event(base: dict[str, Any]) -> ev.Event | None:
    found = re.match(r"trtdoctor: (?:stopped|interrupted|no output) .*; the builder was (busy|idle)", base["text"])
    return ev.Stopped(**base, activity=found[1]) if found else None


def _crash(base: dict[str, Any]) -> ev.Event | None:
    if base["level"] not in (Level.PLAIN, Level.ERROR):
        return None
    found = _CRASH.match(base["text"], 0, 400)
    if not found or not found.lastgroup or _CRASH_IN_PROSE.match(base["text"]):
        return None
    return ev.Crash(**_with(base, level=Level.ERROR), signal=found.lastgroup)


def _progress(base: dict[str, Any]) -> ev.Event | None:
    for phase, pattern in phrases.PROGRESS:
        if found := pattern.search(base["text"]):
            return ev.Progress(**base, phase=phase, node=found.groupdict().get("node"), op=found.groupdict().get("op"))
    return None


def _plain(base: dict[str, Any]) -> ev.Event | None:
    if base["level"] == Level.VERBOSE:
        return None
    if base["level"] == Level.PLAIN and "ould not find any implementation for node" in base["text"]:
        return _builder_message(base)
    if base["level"] == Level.PLAIN and phrases.FOLLOW_ON.search(base["text"]):
        return ev.FollowOn(**_with(base, level=Level.ERROR))
    return _with_subject(ev.Event(**base), only_paths=True)


def _parser_error(base: dict[str, Any]) -> ev.Event | None:
    text = base["text"]
    if fields := parse("In node ", text):
        event = ev.ParserError(**base, node=fields.get("node") or None, op=fields.get("op"))
        event.index = fields["index"] if fields["index"] >= 0 else None
        return _explain(event, fields.get("function", ""), fields.get("detail", ""))
    if fields := parse("While parsing node number", text):
        return ev.ParserError(
            **_with(base, reason=""), index=fields["index"], op=fields["op"], output=fields.get("output")
        )
    if "--- Begin node ---" in text or "--- End node ---" in text:
        event = ev.ParserError(**_with(base, reason=""))
        _extend(event, Record(base["line"], base["level"], text, True))
        return event
    if fields := parse("In function ", text):
        return _explain(ev.ParserError(**base), fields["function"], fields.get("detail", ""))
    if found := re.match(r"\[\d\d?\] (.+)|(Invalid Node - .+)", text):
        return _explain(ev.ParserError(**base), "", found[1] or found[2])
    return None


def _extend(block: ev.ParserError, record: Record) -> bool:
    """Adds a record to an open parser error. False if it belongs to something else."""
    text = record.text
    if fields := parse("In function ", text):
        block.line, block.text = record.line, text[:MAX_MESSAGE_CHARS]
        _explain(block, fields["function"], fields.get("detail", "")[:MAX_MESSAGE_CHARS])
        return True
    if not re.search(r'--- (?:Begin|End) node ---|put: "|^name: "|^op_type: |^attribute|^\}|^Node name', text[:300]):
        return False
    if not block.node and (name := _NODE_NAME.search(text.partition("op_type:")[0])):
        block.node = name[1] or name[2]
    if not block.op and (op := re.search(r'op_type: "([^"]+)"', text)):
        block.op = op[1]
    return True


def _explain(event: ev.ParserError, function: str, detail: str) -> ev.ParserError:
    event.source = function
    if not event.op and (
        importer := re.fullmatch(r"(?:import|check)(?!Fallback|Input|Local|Model)([A-Z]\w+)", function)
    ):
        event.op = importer[1]
    if found := re.match(r"Invalid Node - ?(\S*) ?(.*)", detail):
        event.node, detail = event.node or found[1] or None, found[2] or "Invalid Node"
    # With no GPU, a false CUDA error is appended to the real one.
    detail = re.sub(r"(?<=\S) \[checkMacros\.cpp::catchCudaError.*", "", detail)
    if fields := parse("Error Code ", detail):
        event.source += " " + _source(detail)
        detail = _unwrap_detail(fields.get("detail", ""))
    if event.node:
        detail = detail.replace(event.node + ": ", "")
    event.reason = detail.removeprefix("Assertion failed: ") or "false"
    return event


def _builder_message(base: dict[str, Any]) -> ev.Event | None:
    text = base["text"]
    fields = parse("Error Code ", text) or parse(") - ", text) or {}
    lead = _LEAD.match(text)
    detail = _unwrap_detail(fields.get("detail", "")) or _LOCATION.sub("", text[lead.end() :] if lead else text)
    base = base | {"reason": detail, "source": f"{_source(text)} {fields.get('function', '')}".strip()}
    coded: dict[str, Any] = {"code": fields.get("code"), "kind": fields.get("kind", "")}
    if found := _NO_IMPLEMENTATION.search(detail):
        node = found[1] + ")" * (found[1].count("(") > found[1].count(")"))
        if node.startswith("{ForeignNode") and "]}" in node:
            node = node[: node.rindex("]}") + 2]
        kind = ev.ForeignNodeFailure if node.startswith("{ForeignNode") else ev.NoImplementation
        return kind(**_with(base, level=Level.ERROR, reason=detail.replace(node, "")), **coded, node=node)
    if base["level"] == Level.WARNING:
        return _with_subject(ev.Event(**base), only_paths=True)
    if phrases.FOLLOW_ON.search(text) and not re.search(r"Does the model file exist", text):
        return _with_subject(ev.FollowOn(**base))
    return _with_subject(ev.BuilderError(**base, **coded)) if base["from_tensorrt"] else ev.Event(**base)


def _unwrap_detail(detail: str) -> str:
    """The text inside `Error Code N: Kind (...)`, which may be cut short or have more text after it."""
    depth = 1
    for found in re.finditer(r"[()]", detail):
        depth += 1 if found[0] == "(" else -1
        if depth == 0:
            detail = detail[: found.start()]
            break
    return _LOCATION.sub("", detail).strip()


def _source(text: str) -> str:
    found = _SOURCE.search(text, 0, 1500)
    return next(filter(None, found.groups())) if found else ""


def _with_subject(event: ev.Event, only_paths: bool = False) -> ev.Event:
    for pattern in _SUBJECTS:
        found = pattern.search(event.reason, 0, 1000)
        if not found or _NOT_A_NODE.match(found[1]):
            continue
        # "Weights: ..." in a warning is a heading. A node's name has a slash, a digit or an underscore.
        if not only_paths or pattern is not _SUBJECTS[1] or re.search(r"[/\d_]", found[1]):
            event.node = found[1]
            rest = event.reason[found.end(1) :].removeprefix(": ")
            event.reason = event.reason[: found.start(1)] + rest.removeprefix(f"{event.node}: ")
            break
    return event
