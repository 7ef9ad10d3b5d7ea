"""This TensorRT doesn't support the GPU, or the GPU lacks the precision.

A GPU can be too old: Kepler needs TensorRT 8.5 or earlier, Pascal 8.6, and Volta 10.4. It can also be too
new: Ada and Hopper need 8.5 or later, and Blackwell 10.8. FP8 needs Ada or later, FP4 Blackwell, and BF16 Ampere.

Change the release, or the precision.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/3826
- https://github.com/NVIDIA/Model-Optimizer/issues/70
"""

from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, Match, Remedy, Retry, Rule, Strength

from ..wording import gist

_NEEDS = {"FP8": "an Ada or later GPU (SM 8.9)", "FP4": "a Blackwell GPU", "BF16": "an Ampere or later GPU (SM 8.0)"}


def detect(case: Case) -> Iterator[Match]:
    for event, found in case.saying(
        r"Unsupported SM: (?:0x)?(\w{1,2})0(\d)\b|Target GPU SM (\d{2,3}) is not supported"
    ):
        sm = int(found[3]) if found[3] else int(found[1], 16) * 10 + int(found[2])
        message = f"{case.version or 'this TensorRT'} doesn't support this GPU (SM {sm / 10})"
        yield Match(event, Strength.DECISIVE, message, figures={"sm": sm})
    lacking = (
        r"requires? hardware with|no kernel image is available"
        r"|(?i:only supported on|requires?) (?:an? )?(?:Ampere|Ada|Hopper|Blackwell|SM ?\d)"
        r"|[Cc]ompute capability .{0,20}(?:is )?(?:unsupported|not supported)"
        r"|Unsupported (?:SM|GPU|compute capability)|[Ss]mVersion|Assertion major >= 0 && major <"
    )
    for event, _ in case.saying(lacking):
        yield Match(event, Strength.DECISIVE, f"this GPU can't run the network: {gist(event)}")


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if sm := match.figures.get("sm"):
        releases = (
            (60, "8.5 or earlier"),
            (70, "8.6"),
            (75, "10.4 or earlier"),
            (100, "8.5 or later, best a current one"),
        )
        yield Advice(f"use TensorRT {next((name for limit, name in releases if sm < limit), '10.8 or later')}")
    elif precision := next((name for name in _NEEDS if name in match.event.reason), None):
        yield Advice(f"{precision} needs {_NEEDS[precision]}; on this one, use an INT8 or FP16 model")
        if case.settings.has(precision.lower()):
            yield Retry(f"build without {precision}", case.settings.without(precision.lower()))
    else:
        yield Advice("use a TensorRT, and plugins, that were built for this GPU's architecture")


RULE = Rule("gpu-unsupported", __doc__, detect, remedies, Fault.ENVIRONMENT)
