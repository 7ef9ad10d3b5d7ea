"""pyparsing grammars for the messages that carry fields. Each is built on first use."""

from functools import cache, lru_cache
from typing import Any

import pyparsing as pp


def _integer(name: str) -> pp.ParserElement:
    return pp.Regex(r"-?\d{1,30}").set_parse_action(lambda tokens: int(tokens[0]))(name)


def _until(end: str | pp.ParserElement, name: str) -> pp.ParserElement:
    return pp.SkipTo(end)(name) + end


def _rest(name: str) -> pp.ParserElement:
    return pp.Regex(r"(?s).*")(name)


def _tactic_memory() -> pp.ParserElement:
    return "Tactic Device request:" + _integer("requested") + "MB" + "Available:" + _integer("available")


def _skipped_tactic() -> pp.ParserElement:
    tactic = pp.Regex(r"0x[0-9a-fA-F]{1,16}|-?\d{1,30}").set_parse_action(
        lambda tokens: int(tokens[0], 16 if "x" in tokens[0] else 10)
    )
    return "Skipping tactic" + tactic("tactic") + pp.Opt("due to") + _rest("reason")


def _memory_budget() -> pp.ParserElement:
    return "Exceeded mem budget of" + _integer("available") + "." + "Need" + _integer("needed")


def _scratch_space() -> pp.ParserElement:
    need = pp.Regex(r"requires(?= \d)")
    sizes = _integer("needed") + "bytes of scratch space, but only" + _integer("available")
    return "plugin node" + _until(need, "node") + sizes


def _coded_error() -> pp.ParserElement:
    return "Error Code" + _integer("code") + ":" + pp.Regex(r"[A-Za-z][A-Za-z ]*")("kind") + "(" + _rest("detail")


def _old_error() -> pp.ParserElement:
    """TensorRT 7: `file.cpp (25) - Cuda Error in allocate: 2 (out of memory)`."""
    kind = pp.Regex(r"\w+ Error")("kind") + "in" + pp.Regex(r"[^:]+")("function") + ":"
    return pp.Literal(") -") + kind + _integer("status") + pp.Opt("(" + _rest("detail"))


def _node_error() -> pp.ParserElement:
    function = pp.Regex(r"\((?P<function>[\w:()<>]*?)\):")
    named = "with name:" + _until("and operator:", "node") + pp.Opt(pp.Regex(r"[^\s(]+")("op"))
    return "In node" + _integer("index") + pp.Opt(named) + function + pp.Opt(pp.Regex(r"[A-Z_]+:")) + _rest("detail")


def _parsing_node() -> pp.ParserElement:
    op = pp.Regex(r"[^\s\]]+")("op") + pp.Opt("->" + pp.QuotedString('"', convert_whitespace_escapes=False)("output"))
    return "While parsing node number" + _integer("index") + "[" + op


def _importer_error() -> pp.ParserElement:
    function = "In function" + pp.Regex(r"[\w()]+")("function") + ":"
    return function + pp.Opt("[" + _integer("code") + "]") + _rest("detail")


# Each grammar starts at its keyword, which a plain substring search finds far faster than pyparsing can.
_GRAMMARS = {
    "Tactic Device request:": _tactic_memory,
    "Skipping tactic": _skipped_tactic,
    "Exceeded mem budget of": _memory_budget,
    "plugin node": _scratch_space,
    "Error Code ": _coded_error,
    ") - ": _old_error,
    "In node ": _node_error,
    "While parsing node number": _parsing_node,
    "In function ": _importer_error,
}


@cache
def _grammar(keyword: str) -> pp.ParserElement:
    return _GRAMMARS[keyword]()


def parse(keyword: str, text: str) -> dict[str, Any] | None:
    """The fields of the message that starts at `keyword`, or None if `text` holds no such message."""
    start = text.find(keyword)
    return _parse(keyword, text[start:]) if start >= 0 else None


@lru_cache(maxsize=256)
def _parse(keyword: str, text: str) -> dict[str, Any] | None:
    try:
        fields = _grammar(keyword).parse_string(text).as_dict()
    except pp.ParseBaseException:
        return None
    return {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
