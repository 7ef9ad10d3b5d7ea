"""Reads and writes protobuf's wire format in pieces, so that a large model is never held twice as messages."""

import mmap
from collections.abc import Callable, Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

_PART_BYTES = 1 << 18
_LENGTH_DELIMITED = 2


def fields(data: bytes | mmap.mmap, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each protobuf field's number, start, start of payload and end."""
    while position < end:
        start = position
        tag, position = _varint(data, position)
        if tag & 7 == _LENGTH_DELIMITED:
            length, position = _varint(data, position)
        elif tag & 7 == 0:
            length = _varint(data, position)[1] - position
        else:
            length = {1: 8, 5: 4}.get(tag & 7, end)
        if position + length > end:
            raise DecodeError("a field runs past its message")
        yield tag >> 3, start, position, position + length
        position += length


def _varint(data: bytes | mmap.mmap, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position += 1
        if byte < 0x80:
            return value, position
    raise DecodeError("a number is too long")


def write_edited(model: ModelProto, path: Path, edit: Callable[[ModelProto], None]) -> None:
    """Writes the model as `edit` changes it. That is given copies, of one part after another."""
    data = model.SerializeToString()
    with open(path, "wb") as stream:
        for number, start, payload, end in fields(data, 0, len(data)):
            if number == ModelProto.GRAPH_FIELD_NUMBER:
                parts = [_edited_graph(part, edit) for part in _runs_of_fields(data, payload, end)]
                header = _varint_bytes(number << 3 | _LENGTH_DELIMITED) + _varint_bytes(sum(map(len, parts)))
                stream.writelines([header, *parts])
            else:
                edit(other := ModelProto.FromString(data[start:end]))
                stream.write(other.SerializeToString())


def _edited_graph(data: bytes, edit: Callable[[ModelProto], None]) -> bytes:
    part = ModelProto()
    part.graph.MergeFromString(data)
    edit(part)
    return bytes(part.graph.SerializeToString())


def _runs_of_fields(data: bytes, start: int, end: int) -> Iterator[bytes]:
    for _, _, _, last in fields(data, start, end):
        if last - start >= _PART_BYTES or last == end:
            yield data[start:last]
            start = last


def _varint_bytes(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint_bytes(value >> 7)
