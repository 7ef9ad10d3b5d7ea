"""Turns TensorRT's messages into the sentences that findings show."""

import re

from trtdoctor.rule import Case, events
from trtdoctor.text import shorten

_CONDITION_THEN_TEXT = re.compile(
    r'&& "(.+?)"?$|^\S.{0,300}?(?<![:\s]): (?=[A-Z`][\w`-]*,? |\d-bit|\w+ must |failed to )(.+)$'
)


def gist(event: events.Event) -> str:
    """The human part of a message: an assertion's text rather than its C++ condition."""
    text = event.reason
    if isinstance(event, events.ParserError) or '&& "' in text:
        found = re.search(r'&& "(.+?)"?$', text) or _CONDITION_THEN_TEXT.search(text)
        code_first = found and re.search(r"[(=!&<>]|^\w+$|^\w+: ", text[: found.start(found.lastindex or 0)])
        text = found[found.lastindex or 0] if found and code_first else text
    elif found := re.search(r"(?:^Assertion .*? failed\.|condition: .*?\S\.) +(\S.{8,})", text):
        text = found[1]
    return shorten(re.sub(r" Try applying constant.*| Please set kENABLE.*", "", text).strip(" .!"), 240)


def about(case: Case, event: events.Event) -> str:
    """The gist, led by the op type where the message doesn't give it."""
    op, text = case.op_of(event), gist(event)
    text = re.sub(r"^I\w+Layer (?!applied|inputs|with)", "", text) if op else text
    return f"{op}: {text}" if op and op not in text else text
