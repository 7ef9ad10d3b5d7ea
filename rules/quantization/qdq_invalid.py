"""The model's quantization isn't of a kind that TensorRT takes.

TensorRT wants QuantizeLinear and DequantizeLinear pairs with signed types, zero points of 0 and positive
constant scales, and biases left in floating point. ONNX Runtime's quantizer breaks several of these by
default, and its dynamic quantization uses ops that TensorRT doesn't have.

Quantize again, symmetrically and without the biases, or build the float model.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/4698
- https://github.com/microsoft/onnxruntime/issues/11535
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Retry, Rewrite, Rule, Strength, events

from .. import common
from ..wording import about

_OPS = ("QuantizeLinear", "DequantizeLinear")
_INTEGER_OPS = ("DynamicQuantizeLinear", "MatMulInteger", "ConvInteger", "QLinearConv", "QLinearMatMul")
_KNOWN = (
    r"[Zz]ero[ _-]?[Pp]oint|Scale coefficients|symmetric quantization|I?(?:Deq|Q)uantizeLayer|Q/DQ"
    r"|\[(?:Deq|Q)uantize\]|QuantDequant|qdqGraphOptimizer|quantize_scale_node$|invalid weights type of Int8"
    r"|\w+Scales\w*\.size\(\)|\d-bit quantization|but int8 is not configured"
)


def detect(case: Case) -> Iterator[Match]:
    for event in case.failures:
        if not event.from_tensorrt or isinstance(event, events.FollowOn | events.NoImplementation | events.Crash):
            continue
        if not event.reason or "require hardware" in event.reason or re.search(r"(?i)myelin", event.wording):
            continue
        op = case.op_of(event)
        layer_kind = "".join(re.findall(r"\[(?:Deq|Q)uantize\]$|quantize_scale_node$", event.node or ""))
        if op in _INTEGER_OPS and isinstance(event, events.ParserError):
            yield Match(event, Strength.DECISIVE, f"{op} is integer-op quantization; TensorRT takes only Q/DQ pairs")
        elif op in _OPS or (re.search(_KNOWN, event.wording + layer_kind) and "has datatype" not in event.wording):
            yield Match(event, Strength.DECISIVE, about(case, event))


def suspects(case: Case, match: Match) -> Iterator[str]:
    assert case.model
    return (node.name for node in case.model.nodes(*_OPS))


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if re.search(r"(?i)int8.*not (?:enabled|configured)", match.event.wording) and case.has_flag("int8"):
        yield Retry("enable INT8, which a weakly typed Q/DQ build needs", case.settings.with_option("int8"))
    yield Rewrite("fold-bias-dequantize")
    yield Rewrite("symmetric-quantization")
    yield Rewrite("dequantize")
    yield from common.fold_constants(case) if case.model else ()
    yield Advice(
        "quantize again with signed, symmetric scales and float biases; in ONNX Runtime's quantize_static:",
        'activation_type=QuantType.QInt8, extra_options={"ActivationSymmetric": True, "QuantizeBias": False}',
    )
    yield Advice("or build the float model, or quantize with NVIDIA's Model Optimizer")


RULE = Rule("qdq-invalid", __doc__, detect, remedies, suspects=suspects)
