"""Undoes what happens to a log between the terminal and the paste: markup, prefixes, wrapping, lost newlines."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from .phrases import CRASHES
from .scan import Line

_COLOUR = re.compile(
    r"\['\\x1b\[[\d;]{0,30}m'\]|(?:\x1b|\\x1b|\\033|\\u001[bB]|\\e|\^\[|\u241b|\ufffd|#033)\[[\d;?]{0,30}[A-Za-z]"
    r"|\[(?:0|[01];\d\d|3\d|38;5;\d{1,3})m|\x1b\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)|[\x00\ufeff\u200b]"
)
_LOOKALIKES = str.maketrans({"\xa0": " ", "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u2026": "..."})
_BREAK = re.compile(r"\r|<br ?/?>|</?(?:p|pre|code|details|summary)>|\\r\\n|\\n(?=\[)", re.I)
_PROGRESS_BAR = re.compile(r"(?:^[\w .]{0,40}: *)?\d{1,3}%\|[^|]{0,300}\| [^\[]{0,40}\[[^\]]{0,80}\]")
_WRAPPER = re.compile(
    r"(?:> ?(?!>{5})"  # a Markdown quote
    r"|[\w.-]{1,60} {1,30}\| (?!(?:ERROR|WARNING|INFO|DEBUG) *\|)"  # docker compose
    r"|#\d{1,4} \d+\.\d+ "  # docker build
    r"|\[(?:pod/[^\]]{1,200}|rank\d+)\]:? "
    r"|(?:[^\t]{1,80}\t[^\t]{1,80}\t)?\[?\d{4}-\d\d-\d\dT[\d:.]{8,20}(?:Z|[+-][\d:]{4,5})\]? (?:std(?:out|err) [FP] "
    r"|\d\d[OE] )?"
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S{1,64} \S{1,64}\[\d+\]: "  # syslog
    r"|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.,]\d+ - [\w.]{1,60} - (?:INFO|DEBUG) - "  # a script that relays the output
    r"|##\[\w+\])+"
)
_STAMP = r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\]"
# What starts a record wherever it stands in a line.
_RECORD_START = re.compile(
    rf"{_STAMP} ?(?=\[)|\[TensorRT\] [A-Z]{{4,}}:?|(?:ERROR|WARNING|INFO): \[TRT\]|&&&& [A-Z]{{6}}"
    r"|(?:\[TRT\] )?\[[VIWEF]\] (?:\[TRT\] )?|Traceback \(most recent|terminate called "
    r"|Segmentation fault(?= \(core|$)"
    r"|(?<= )(?:Type|Attribute|Runtime|Value|Import|ModuleNotFound|Assertion|FileNotFound)Error: "
    r"|\[\d{4}-\d\d-\d\d [\d:.]{8,15}\] ?(?=\[[\w ]+\])|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.,]\d+ (?:\[[EWIV]:|- )"
    r"|(?:ERROR|WARNING|INFO): ?\[?[Tt]orch[-_]"
)
_GLUED_ERROR = re.compile(
    r"(?<=[^\s\]:|-]) +(?=ERROR: |(?<=[.)] )error: |In node -?\d+ |[\w.]+\.[ch]pp:\d+: D?CHECK\(|SSA validation"
    r"|Fatal Python error|\[\d{4}-\d\d-\d\d[ T][\d:.]{8,15}\] ?\[|\d:\d\d:\d\d\.\d{9} |#\d+ +0x"
    r"|Internal Error: Myelin)"
)
_IS_ERROR = re.compile(r"\[[EF]\]|ERROR|[Ee]rror[ \[:]|Skipping tactic")
_LAST_WORD = re.compile(
    rf"(?:(?<=[^\w\s:]) ?|(?<=[a-z\d]) (?=[A-Z]\w+$|[^\x00-\x7f]))(?:{'|'.join(CRASHES.values())})(?: \([^()]*\)?)?$"
)
_ENVELOPE = re.compile(rf"{_STAMP}|\[(?:TensorRT|TRT|[VIWEF])\] |(?:ERROR|WARNING|INFO):|&&&& |\d{{4}}-\d\d-\d\d[ T]\d")
_WIDEST_WRAP = 160
_USUAL_WIDTHS = (40, 50, 60, 64, 70, 72, 76, 78, 79, 80, 100, 120, 132, 160)


def tidy(lines: list[Line]) -> Iterator[Line]:
    """Yields one clean line for each record start or continuation, numbered as in the user's file."""
    bare = [Line(line.number, _strip_wrapper(_COLOUR.sub("", line.text)), line.count) for line in lines]
    for line in _unwrap(bare):
        for part in _BREAK.split(line.text.translate(_LOOKALIKES)):
            for record in _split_records(_strip_markup(part)):
                yield from (Line(line.number, piece, line.count, line.extra) for piece in _split_glued(record))


def _strip_wrapper(text: str) -> str:
    text = _PROGRESS_BAR.sub("", text) if "%|" in text else text
    found = _WRAPPER.match(text)
    text = text[found.end() :] if found else text
    emphasis = re.fullmatch(r"(`|\*\*)([^`*].*)\1", text) if text.startswith(("`", "**")) else None
    return emphasis[2] if emphasis else text


def _strip_markup(text: str) -> str:
    if "&" in text and re.search("&(?:lt|gt|amp|quot|#39|#x27);", text):
        text = html.unescape(text)
    if "`" in text:
        text = re.sub(r"^\s*`{3,}\w*|^\s*`+|(?<!`)`+\s*$", "", text)
    if "**" in text:
        text = re.sub(r"(?<!\*)\*\*(?!\*)", "", text)
    return text.replace("\\[", "[").replace("\\]", "]").rstrip()


def _split_records(text: str) -> Iterator[str]:
    start = end_of_tag = 0
    for found in _RECORD_START.finditer(text):
        # A tag right after a timestamp or another tag belongs to the same envelope.
        if found.start() > end_of_tag + 1 and not text.endswith("Python error: ", 0, found.start()):
            yield text[start : found.start()].rstrip()
            start = found.start()
        end_of_tag = found.end()
    yield text[start:]


def _split_glued(text: str) -> Iterator[str]:
    """Frees an error, or a shell's last word, that was run into the end of another message."""
    start = 0
    for found in _GLUED_ERROR.finditer(text):
        if not _IS_ERROR.search(text, start, min(found.start(), start + 400)):
            yield text[start : found.start()]
            start = found.end()
    crash = None if "trtdoctor" in text else _LAST_WORD.search(text, max(start + 1, len(text) - 80))
    yield from [text[start : crash.start()], crash[0].strip()] if crash else [text[start:]]


def _unwrap(lines: list[Line]) -> Iterator[Line]:
    """Rejoins lines that were broken at a fixed column, even in the middle of a word, or between words."""
    longest = max((len(line.text) for line in lines), default=0)
    pairs = [(a, b) for a, b in pairwise(lines) if b.number == a.number + 1 and b.text and not _ENVELOPE.match(b.text)]
    width = _wrap_width(lines, pairs, longest)
    between_words = [a.number for a, b in pairs if longest <= _WIDEST_WRAP and _next_word_overflows(a, b, longest)]
    # Broken between words, lines end at all sorts of columns; broken anywhere, at one.
    if len(between_words) > max(1, 1.5 * sum(len(a.text) == width for a, _ in pairs)):
        joints = dict.fromkeys(between_words, " ")
    else:  # one column short means that the break fell on a space, which was then trimmed
        joints = {
            a.number: " " * (width - len(a.text)) for a, _ in pairs if width and len(a.text) in (width, width - 1)
        }
    held: Line | None = None
    for line in lines:
        joint = joints.get(line.number - 1)
        if held and joint is not None and held.number + held.extra == line.number - 1 and len(held.text) < 1 << 16:
            held = Line(held.number, held.text + joint + line.text, held.count, held.extra + 1)
        else:
            yield from [held] if held else []
            held = line
    yield from [held] if held else []


def _next_word_overflows(line: Line, following: Line, width: int) -> bool:
    too_long = len(line.text) + 1 + len(following.text.partition(" ")[0]) > width >= 60
    return (
        too_long
        and not following.text[0].isspace()
        and not _RECORD_START.match(following.text)
        and not _LAST_WORD.match(f".{following.text}", 1)
    )


def _wrap_width(lines: list[Line], pairs: list[tuple[Line, Line]], longest: int) -> int:
    """The column at which the log was broken, or 0."""
    broken = Counter(len(line.text) for line, _ in pairs if 40 <= len(line.text) <= 300)
    if broken[longest] >= 2 or (broken[longest] and longest in _USUAL_WIDTHS):
        return longest
    # Prose around a wrapped log may have longer lines than the log has.
    width, count = broken.most_common(1)[0] if broken else (0, 0)
    longer = [line for line in lines if len(line.text) > width]
    return width if count >= 3 and len(longer) < count and not any(_ENVELOPE.match(x.text) for x in longer) else 0
