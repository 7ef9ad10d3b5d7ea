"""Writes ops that TensorRT lacks, or lacks a mode of, in terms of those that it has."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from ..protos import FLOAT_TYPES, attribute, attributes, item_bytes
from ..subject import Subject
from .editor import Editor
from .transform import Scope, Transform

_INT32, _INT64 = TensorProto.INT32, TensorProto.INT64


def _hardmax(edit: Editor, node: NodeProto) -> str | None:
    """TensorRT's own uses OneHot, which needs the axis's length at build time."""
    info, data = edit.info(node.input[0]), node.input[0]
    if not info.shape or edit.opset < 13:
        return None
    axis = attribute(node, "axis", -1) % len(info.shape)
    length = edit.op("Gather", edit.op("Shape", data), edit.constant(axis, _INT64))
    places = edit.op("Range", edit.constant(0, _INT64), length, edit.constant(1, _INT64))
    places = edit.op("Reshape", places, edit.ints(-1, *[1] * (len(info.shape) - 1 - axis)))
    return edit.op("Cast", edit.op("Equal", places, edit.op("ArgMax", data, axis=axis, keepdims=1)), to=info.dtype)


def _determinant(edit: Editor, node: NodeProto) -> str | None:
    """The Leibniz formula, which is exact and small up to 4x4."""
    shape, size = edit.info(node.input[0]).shape, edit.static_dim(node.input[0], -1)
    if not shape or not size or size > 4:
        return None
    orders = list(itertools.permutations(range(size)))
    signs = [(-1) ** sum(a > b for a, b in itertools.combinations(order, 2)) for order in orders]
    flat = edit.op("Reshape", node.input[0], edit.ints(*[0] * (len(shape) - 2), size * size))
    terms = edit.constant(signs, edit.info(node.input[0]).dtype)
    for row in range(size):
        terms = edit.op(
            "Mul", terms, edit.op("Gather", flat, edit.ints(*(row * size + o[row] for o in orders)), axis=-1)
        )
    return edit.with_axes("ReduceSum", terms, [-1], keepdims=0)


def _floored_mod(edit: Editor, node: NodeProto) -> str | None:
    dtype = edit.info(node.input[0]).dtype
    if attribute(node, "fmod", 0) or dtype not in FLOAT_TYPES:
        return None
    divisor, zero = node.input[1], edit.constant(0, dtype)
    rest = edit.op("Mod", *node.input, fmod=1)
    wrong_sign = edit.op("Xor", edit.op("Less", rest, zero), edit.op("Less", divisor, zero))
    wrong_sign = edit.op("And", wrong_sign, edit.op("Not", edit.op("Equal", rest, zero)))
    return edit.op("Where", wrong_sign, edit.op("Add", rest, divisor), rest)


def _bitwise(edit: Editor, node: NodeProto) -> str | None:
    """Bit by bit, in 64-bit arithmetic; so for types of up to 32 bits."""
    dtype = edit.info(node.input[0]).dtype
    if dtype != _INT32:
        return None
    if node.op_type == "BitwiseNot":
        return edit.op("Sub", edit.constant(-1, dtype), node.input[0])
    powers, two = edit.ints(*(1 << bit for bit in range(32))), edit.ints(2)
    bits = []
    for name in node.input:
        unsigned = edit.op("Add", edit.with_axes("Unsqueeze", edit.cast(name, _INT64), [-1]), edit.ints(1 << 32))
        halves = edit.op("Div", unsigned, powers)
        bits.append(
            edit.op("Equal", edit.op("Sub", halves, edit.op("Mul", edit.op("Div", halves, two), two)), edit.ints(1))
        )
    values = edit.ints(*(1 << bit for bit in range(31)), -(1 << 31))
    chosen = edit.op("Where", edit.op(node.op_type.removeprefix("Bitwise"), *bits), values, edit.ints(0))
    return edit.op("Cast", edit.with_axes("ReduceSum", chosen, [-1], keepdims=0), to=dtype)


def _bit_shift(edit: Editor, node: NodeProto) -> str | None:
    dtype = edit.info(node.input[0]).dtype
    if dtype != _INT32:
        return None
    value, amount = (edit.cast(name, _INT64) for name in node.input)
    beyond = edit.op("Or", edit.op("Less", amount, edit.ints(0)), edit.op("Greater", amount, edit.ints(32)))
    factor = edit.op(
        "Gather", edit.ints(*(1 << bit for bit in range(33))), edit.op("Where", beyond, edit.ints(32), amount)
    )
    if attribute(node, "direction") == "LEFT":
        return edit.op("Cast", edit.op("Mul", value, factor), to=dtype)
    lifted = edit.op("Div", edit.op("Add", value, edit.ints(1 << 32)), factor)  # so that division rounds down
    return edit.op("Cast", edit.op("Sub", lifted, edit.op("Div", edit.ints(1 << 32), factor)), to=dtype)


def _dilated_pool(edit: Editor, node: NodeProto) -> str | None:
    """One strided Slice for each place in the window, combined."""
    settings, data, dtype = attributes(node), node.input[0], edit.info(node.input[0]).dtype
    kernel = settings["kernel_shape"]
    rank = len(kernel)
    sizes = [edit.static_dim(data, axis + 2) for axis in range(rank)]
    counts = [edit.static_dim(node.output[0], axis + 2) for axis in range(rank)]
    usual = len(node.output) == 1 and dtype in FLOAT_TYPES and settings.get("auto_pad", "NOTSET") == "NOTSET"
    if not usual or not all(sizes + counts) or math.prod(kernel) > 128 or edit.opset < 11:
        return None
    strides, dilations = (np.array(settings.get(name, [1] * rank)) for name in ("strides", "dilations"))
    before, after = np.split(np.array(settings.get("pads", [0] * 2 * rank)), 2)
    spans = (np.array(counts) - 1) * strides + 1
    overhang = np.maximum(
        spans + (np.array(kernel) - 1) * dilations - np.array(sizes) - before - after, 0
    )  # of ceil_mode
    power = settings.get("p", 2) if node.op_type == "LpPool" else None
    if power:
        data = edit.op("Pow", edit.op("Abs", data), edit.constant(power, dtype))
    fill = edit.constant(-np.inf if node.op_type == "MaxPool" else 0, dtype)
    data = edit.op("Pad", data, edit.ints(0, 0, *before, 0, 0, *(after + overhang)), fill)
    counted = np.pad(
        np.ones(np.array(sizes)), list(zip(before, after)), constant_values=settings.get("count_include_pad", 0)
    )
    counted = np.pad(counted, [(0, extra) for extra in overhang])
    parts, divisor = [], np.zeros(np.array(counts))
    for place in itertools.product(*map(range, kernel)):
        start = np.array(place) * dilations
        bounds = (start, start + spans, range(2, rank + 2), strides)
        parts.append(edit.op("Slice", data, *(edit.ints(*values) for values in bounds)))
        divisor += counted[tuple(map(slice, start, start + spans, strides))]
    combined = edit.op("Max" if node.op_type == "MaxPool" else "Sum", *parts)
    if power:
        return edit.op("Pow", combined, edit.constant(1 / power, dtype))
    return combined if node.op_type == "MaxPool" else edit.op("Div", combined, edit.constant(divisor, dtype))


def _reducing_scatter(edit: Editor, node: NodeProto) -> str | None:
    """ScatterND with a reduction: each update goes to its row through a comparison, and the rows are reduced."""
    data, indices, updates = node.input
    reduction, dtype = attribute(node, "reduction", "none"), edit.info(data).dtype
    shape, depth = edit.info(data).shape or (), edit.static_dim(indices, -1)
    dims = [edit.static_dim(data, axis) or 0 for axis in range(len(shape))]
    cost = edit.info(data).elements * edit.info(indices).elements * item_bytes(dtype)
    if reduction == "none" or not depth or not all(dims) or dtype not in FLOAT_TYPES or cost > 1 << 30:
        return None
    rows, width = math.prod(dims[:depth]), math.prod(dims[depth:])
    lifted = edit.op(
        "Where", edit.op("Less", indices, edit.ints(0)), edit.op("Add", indices, edit.ints(*dims[:depth])), indices
    )
    steps = edit.ints(*(math.prod(dims[axis + 1 : depth]) for axis in range(depth)))
    row = edit.op("Reshape", edit.with_axes("ReduceSum", edit.op("Mul", lifted, steps), [-1]), edit.ints(-1, 1, 1))
    hits = edit.op("Equal", row, np.arange(rows, dtype=np.int64).reshape(1, rows, 1))
    neutral, op = {"add": (0, "Sum"), "mul": (1, "Prod"), "max": (-np.inf, "Max"), "min": (np.inf, "Min")}[reduction]
    spread = edit.op("Where", hits, edit.op("Reshape", updates, edit.ints(-1, 1, width)), edit.constant(neutral, dtype))
    stacked = edit.op("Concat", edit.op("Reshape", data, edit.ints(1, rows, width)), spread, axis=0)
    return edit.op("Reshape", edit.with_axes(f"Reduce{op}", stacked, [0]), edit.ints(*dims))


def _batched_gemm(edit: Editor, node: NodeProto) -> str | None:
    """Some exporters give Gemm more than two dimensions."""
    ranks = [len(edit.info(name).shape or ()) for name in node.input[:2]]
    if ranks == [2, 2] or min(ranks) < 2:
        return None
    dtype = edit.info(node.input[0]).dtype
    operands = [
        edit.op("Transpose", name, perm=[*range(rank - 2), rank - 1, rank - 2]) if attribute(node, flag, 0) else name
        for name, rank, flag in zip(node.input, ranks, ("transA", "transB"))
    ]
    result = edit.op("Mul", edit.op("MatMul", *operands), edit.constant(attribute(node, "alpha", 1), dtype))
    for bias in filter(None, node.input[2:]):
        result = edit.op("Add", result, edit.op("Mul", bias, edit.constant(attribute(node, "beta", 1), dtype)))
    return result


_LOWERINGS: dict[str, Callable[[Editor, NodeProto], str | None]] = {
    "Hardmax": _hardmax,
    "Det": _determinant,
    "Mod": _floored_mod,
    "BitShift": _bit_shift,
    "ScatterND": _reducing_scatter,
    "Gemm": _batched_gemm,
    **dict.fromkeys(["BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"], _bitwise),
    **dict.fromkeys(["MaxPool", "AveragePool", "LpPool"], _dilated_pool),
}


def rewrite(subject: Subject, scope: Scope) -> ModelProto | None:
    def lower(edit: Editor, node: NodeProto) -> str | None:
        ordinary_pool = (
            node.op_type.endswith("Pool")
            and max(attribute(node, "dilations", [1])) == 1
            and attribute(node, "p", 2) <= 2
        )
        wanted = node.op_type in _LOWERINGS and scope.covers(node.op_type) and not ordinary_pool
        return _LOWERINGS[node.op_type](edit, node) if wanted else None

    return Editor(subject).replace(lower)


TRANSFORM = Transform("write {ops} in terms of ops that TensorRT supports", rewrite, repeatable=True)
