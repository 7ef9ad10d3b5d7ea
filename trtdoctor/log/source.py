"""Turns a file or a stream, in any common encoding and gzipped or not, into UTF-8 chunks."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..errors import DoctorError

CHUNK_BYTES = 1 << 20
_SNIFF_BYTES = 4096
_TEXT_BYTES = bytes([7, 8, 9, 10, 12, 13, 27, *range(32, 256)])


def file_chunks(path: str | Path) -> Iterator[bytes]:
    try:
        with open(path, "rb") as stream:
            yield from stream_chunks(stream, str(path))
    except OSError as error:
        raise DoctorError(f"Can't read {path}: {error.strerror}. Give a log file, or - for standard input.") from error


def text_chunks(text: str | bytes) -> Iterator[bytes]:
    data = text.encode("utf-8", "replace") if isinstance(text, str) else text
    return stream_chunks(io.BytesIO(data), "The input")


def stream_chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    source = gzip.GzipFile(fileobj=buffered) if buffered.peek(2)[:2] == b"\x1f\x8b" else buffered
    try:
        chunk = source.read(CHUNK_BYTES)
        encoding = _wide_encoding(chunk[:_SNIFF_BYTES])
        if not encoding and _is_binary(chunk[:_SNIFF_BYTES]):
            hint = "for a model, run `trtdoctor diagnose`" if chunk[:1] == b"\x08" else "give the build's text output"
            raise DoctorError(f"{name} is a binary file, not a log; {hint}.")
        decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
        chunk = chunk.removeprefix(codecs.BOM_UTF8)
        while chunk:
            yield decoder.decode(chunk).encode() if decoder else chunk
            chunk = source.read(CHUNK_BYTES)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DoctorError(f"{name} is a damaged gzip file; `gzip -dc` can still unpack its first part.") from error
    finally:
        buffered.detach()


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        if high.count(0) > 0.8 * len(high) and not _is_binary(low):
            return encoding
    return None


def _is_binary(head: bytes) -> bool:
    return len(head.translate(None, _TEXT_BYTES)) > 0.05 * len(head) + 1
