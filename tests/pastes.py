"""The ways in which a log gets changed on its way into a bug report."""

import gzip
import html
import textwrap


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def hard_wrapped(width):
    return each_line(lambda line: "\n".join(line[start : start + width] for start in range(0, len(line), width)))


def in_a_thread(text):
    return (
        "## Description\n\nI think it may be out of memory, or maybe a Segmentation fault? We tried everything.\n\n"
        f"```\n{text}\n```\n\nDoes anyone know if 'Plugin not found' or DLA could be related?\nThanks!\n"
    )


PASTES = {
    "run together": lambda text: " ".join(text.splitlines()),
    "wrapped at 80": hard_wrapped(80),
    "wrapped at 120": hard_wrapped(120),
    "wrapped at words": each_line(
        lambda line: textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False)
    ),
    "tags swapped": lambda text: (
        text.replace("[E] [TRT]", "\0").replace("[TRT] [E]", "[E] [TRT]").replace("\0", "[TRT] [E]")
    ),
    "quoted": each_line(lambda line: f"> {line}"),
    "bold": each_line(lambda line: line and f"**{line}**"),
    "code spans": each_line(lambda line: line and f"`{line}`"),
    "html": lambda text: html.escape(text).replace("\n", "<br/>"),
    "coloured": each_line(lambda line: f"\x1b[1;31m{line}\x1b[0m"),
    "literal colour codes": each_line(lambda line: f"\\x1b[38;5;9m{line}\\x1b[0m"),
    "docker compose": each_line(lambda line: f"builder-1  | {line}"),
    "docker build": each_line(lambda line: f"#14 31.07 {line}"),
    "kubernetes": each_line(lambda line: f"[pod/build-7d9f/main] 2026-06-02T09:14:07.123456789Z {line}"),
    "ci": each_line(lambda line: f"2026-06-02T09:14:07.1234567Z {line}"),
    "wrapper's timestamps": each_line(lambda line: f"2026-06-02 09:14:07,123 - export - INFO - {line}"),
    "progress bars": each_line(lambda line: f"Building:  40%|####      | 2/5 [00:03<00:05,  1.70s/it]{line}"),
    "indented": each_line(lambda line: f"    {line}"),
    "a traceback first": lambda text: (
        'Traceback (most recent call last):\n  File "b.py", line 9\nAttributeError: __enter__\n' + text
    ),
    "a thread": in_a_thread,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
