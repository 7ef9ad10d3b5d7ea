"""An op's input has to be a constant.

TensorRT needs some inputs, such as a reduction's axes, at build time, as an initializer. Exporters often
compute them from other constants instead.

Constant folding fixes that. If the value really comes from a network input, export the model with it fixed.

Sources:

- https://docs.nvidia.com/deeplearning/tensorrt/latest/reference/troubleshooting-error-messages.html
- https://github.com/onnx/onnx-tensorrt/issues/378
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Match, Remedy, Rewrite, Rule, Strength

from .. import common
from ..wording import about

_KNOWN = (
    r"(?:must|should|required to) be (?:an? )?(?:initializers?|constant (?:tensor|weights)|weights)|as an initializer"
    r"|(?<!!)\b\w+(?:\.at\(\d\))?\.is_weights\(\)|resolve to a build-time constant|axis is not a constant"
    r"|not support dynamic axes|must be (?:a )?constant\b"
    r"|only supports multi-input conv"
)


def detect(case: Case) -> Iterator[Match]:
    for event, _ in case.saying(_KNOWN):
        message = about(case, event)
        if bare := re.search(r"^(\w+: )?inputs\.at\((\d)\)\.is_weights\(\)$", message):
            message = f"{bare[1] or ''}input {bare[2]} must be an initializer"
        yield Match(event, Strength.CERTAIN, message)


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    yield from common.fold_constants(case)
    yield Rewrite("lower-ops")
    yield Advice("if the value comes from a network input, export the model with it fixed")
    yield from common.upgrade(case, "later releases take more inputs as tensors")


RULE = Rule("constant-input-required", __doc__, detect, remedies)
