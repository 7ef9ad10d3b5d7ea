"""A dynamic input has no shapes to build for.

An input with a dynamic dimension needs a min, opt and max shape. An input that sizes other tensors, a
shape tensor, needs min, opt and max values. trtexec sets what is missing to 1 with only a warning, which
gives an engine that fits nothing real; trtdoctor and the Python API stop instead.

Give all three shapes for each such input, or export the model with static shapes.

Sources:

- https://github.com/onnx/onnx-tensorrt/issues/518
- https://github.com/NVIDIA/TensorRT/issues/1812
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, InputInfo, Match, Remedy, Rewrite, Rule, Strength
from trtdoctor.settings.commands import shell_line
from trtdoctor.text import dimensions, listing

_MISSING = (
    r"no optimization profile has been defined|is missing (?:dimensions|values|shape values) in profile"
    r"|specify all the dynamic shape inputs|[Mm]issing (?:an )?optimization profile"
    r"|no profile (?:has been|is) (?:set|defined)"
)


def detect(case: Case) -> Iterator[Match]:
    for event, _ in case.saying(_MISSING):
        names = [info.name for info in _lacking(case)] or list(filter(None, [event.node]))
        message = (
            f"no shapes are given for {listing(names)}" if names else "dynamic inputs have no optimization profile"
        )
        details = [
            f"{info.name} is a shape tensor: give its values, not its dimensions"
            if info.is_shape
            else f"{info.name} is {info.dtype}[{','.join(map(str, info.dims))}]"
            for info in _lacking(case)[:8]
        ]
        yield Match(event, Strength.DECISIVE, message, details=details)


def _lacking(case: Case) -> list[InputInfo]:
    profiles = case.settings.profiles or ({},)
    inputs = case.model.inputs() if case.model else []
    return [info for info in inputs if info.needs_profile and any(info.name not in profile for profile in profiles)]


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    lacking = _lacking(case)
    if lacking:
        given = case.settings.profiles[0] if case.settings.profiles else {}
        flags = []
        for which, word in enumerate(("min", "opt", "max")):
            specs = [f"{name}:{dimensions(shapes[which])}" for name, shapes in given.items()]
            specs += [f"{info.name}:{_blank(info, word)}" for info in lacking if info.name not in given]
            flags.append(f"--{word}Shapes={','.join(specs)}")
        yield Advice("add these flags, with your own sizes in place of the words in capitals", shell_line(flags))
        yield Rewrite("fold-constants")
    elif case.log.facts.environment.tool == "ONNX Runtime":
        yield Advice(
            "list every dynamic input in trt_profile_min_shapes, trt_profile_opt_shapes and trt_profile_max_shapes"
        )
    elif case.log.facts.environment.tool == "Python":
        yield Advice(
            "add a profile with shapes for every dynamic input",
            "profile = builder.create_optimization_profile()\n"
            "profile.set_shape(NAME, MIN_SHAPE, OPT_SHAPE, MAX_SHAPE)\nconfig.add_optimization_profile(profile)",
        )
    else:
        yield Advice(
            "give shapes for every dynamic input", "--minShapes=NAME:MIN --optShapes=NAME:OPT --maxShapes=NAME:MAX"
        )


def _blank(info: InputInfo, word: str) -> str:
    if info.is_shape:
        count = info.dims[0] if info.dims and isinstance(info.dims[0], int) else 1
        return "x".join([f"{word}_VALUE".upper()] * count)
    return "x".join(str(d) if isinstance(d, int) else re.sub(r"\W+", "", f"{word}_{d}").upper() for d in info.dims)


RULE = Rule("missing-profile", __doc__, detect, remedies, Fault.SETTINGS)
