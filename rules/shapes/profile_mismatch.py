"""The shapes given for the build don't fit the model's inputs.

A name matches no input, a rank or a fixed dimension differs, min, opt and max are out of order, two
dimensions with one name differ, or a static model was given shapes. A profile can only choose sizes for
the dimensions that the model leaves dynamic.

Correct the shapes, or export the model again with those dimensions dynamic.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/3993
- https://github.com/shouxieai/infer/issues/1
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, InputInfo, Match, Remedy, Retry, Rule, ShapeRange, Strength
from trtdoctor.text import listing

from .. import common
from ..wording import gist

_MESSAGES = {
    r'Cannot find input tensor with name "(.*?)"': "the model has no input named {0}",
    r"Static model does not take explicit shapes": "shapes were given, but all of the model's inputs are static",
    r"Dimension mismatch for tensor (\S+) .*?axis (\d+), profile has (.*?) but tensor has (\d+)": (
        "dimension {1} of {0} is fixed at {3} in the model, but the profile has {2}"
    ),
    r"for dimension number (\d+) in profile \d+ does not match .*?\(got (.*?)\), expected min=opt=max=(\d+)": (
        "dimension {0} is fixed at {2} in the model, but the profile has {1}"
    ),
    r"(?:Input d|D)imensions with (?:this name|name \S+) (?:are|is|must|have)": "dimensions that share a name differ",
}
_OTHERS = (
    r"MIN <= OPT <= MAX|min(?:imum)?\w* <= opt|(?:min|opt)Dims\.d\[i\] <=|profile(?:Min|Max)Dims"
    r"|does not satisfy any optim|(?:number of dimensions|nbDims|[Rr]ank) .{0,80}(?:in|of|for) (?:the )?profile"
    r"|profile \d+ (?:has|is invalid)|[Oo]ptimization profile.{0,40}(?:invalid|not valid)|isValid\(\)"
    r"|[oO]ptimizationProfile(?:\.cpp)?::set|does not match network definition"
    r"|Shape provided for .{0,200} is inconsistent|is static,? but .{0,40}profile"
    r"|dimensions in profile \d+ are .{0,80} but"
)


def detect(case: Case) -> Iterator[Match]:
    inputs = [f"{i.name} is [{','.join(map(str, i.dims))}]" for i in case.model.inputs()] if case.model else []
    details = [f"in the model, {listing(inputs)}"] if inputs else []
    for pattern, message in _MESSAGES.items():
        for event, found in case.saying(pattern):
            yield Match(event, Strength.DECISIVE, message.format(*found.groups()), details=details)
    for event in case.failures:
        if event.from_tensorrt and re.search(_OTHERS, event.wording):
            yield Match(event, Strength.CERTAIN, f"the profile is invalid: {gist(event)}", details=details)


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    settings = case.settings
    if "Static model" in match.event.wording:
        yield Retry("remove the shape flags", settings.with_profiles([]))
    elif case.model:
        profiles = [_fitted(dict(profile), case.model.inputs()) for profile in settings.profiles]
        yield Retry("fit the profile to the model's inputs", settings.with_profiles(profiles))
    elif found := re.search(
        r"(?:tensor (\S+) .*axis|number) (\d+).*(?:tensor has |min=opt=max=)(\d+)", match.event.reason
    ):
        name, axis, fixed = found[1] or match.event.node, int(found[2]), int(found[3])
        if settings.profiles and all(name in profile for profile in settings.profiles):
            profiles = [
                {k: _pinned(s, {axis: fixed}) if k == name else s for k, s in p.items()} for p in settings.profiles
            ]
            yield Retry(f"set dimension {axis} of {name} to {fixed}", settings.with_profiles(profiles))
        else:
            yield Advice(f"set dimension {axis} to {fixed} in the min, opt and max shapes")
    else:
        yield Advice(
            "compare the shapes with the model's inputs", common.on_model(case, "polygraphy inspect model MODEL")
        )
    yield Advice("if that size has to vary, export the model again with the dimension dynamic")


def _fitted(given: dict[str, ShapeRange], inputs: list[InputInfo]) -> dict[str, ShapeRange]:
    known = {info.name for info in inputs}
    strays = [shapes for name, shapes in given.items() if name not in known]
    unserved = [info for info in inputs if info.needs_profile and info.name not in given]
    if len(strays) == len(unserved) == 1:  # one wrong name, and one input that it can mean
        given[unserved[0].name] = strays[0]
    fitted: dict[str, ShapeRange] = {}
    named: dict[str, tuple[int, ...]] = {}
    for info in inputs:
        if info.name not in given or not info.needs_profile:
            continue
        # An input left out of one flag has an empty shape there.
        stated = [shape for shape in given[info.name] if shape] or [()]
        shapes = [shape or stated[-1] for shape in given[info.name]]
        columns = [tuple(sorted(column)) for column in zip(*shapes)]
        if not info.is_shape and len(columns) == len(info.dims):
            columns = [(d,) * 3 if isinstance(d, int) else named.setdefault(d, c) for d, c in zip(info.dims, columns)]
        fitted[info.name] = ShapeRange(*zip(*columns)) if columns else given[info.name]
    return fitted


def _pinned(shapes: ShapeRange, sizes: dict[int, int]) -> ShapeRange:
    return ShapeRange(*(tuple(sizes.get(axis, dim) for axis, dim in enumerate(shape)) for shape in shapes))


RULE = Rule("profile-mismatch", __doc__, detect, remedies, Fault.SETTINGS)
