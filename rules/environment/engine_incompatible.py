"""An engine or timing cache was made by another TensorRT version or for another GPU.

An engine loads only in the version, and on the kind of GPU and system, that built it. A file with a header
of its own, as some exporters write, or one that was cut short, fails the same way.

Delete it, and build it again where it will run.

Sources:

- https://github.com/westNeighbor/ComfyUI-ultimate-openpose-estimator/issues/9
- https://github.com/NVIDIA/TensorRT/issues/3566
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, Match, Remedy, Retry, Rule, Strength

_FOREIGN = (
    r"plan file is (?:generated on an incompatible|not compatible)"
    r"|(?:Version|Magic|Platform specific) tag (?:does not match|mismatch)|incompatible serialization version"
    r"|Serialization assertion|kPLAN_MAGIC_TAG|Timing cache header mismatch"
    r"|Serialization Error in (?:verifyHeader|deserialize)"
    r"|[Ee]ngine (?:was|is) (?:built|generated) (?:with|on|for) (?:a different|another)"
)


def detect(case: Case) -> Iterator[Match]:
    for event, _ in case.saying(_FOREIGN):
        if "Cannot deserialize plugin" in event.wording:  # the engine is fine; its plugin isn't loaded
            continue
        what = "timing cache" if any(case.logged(r"timing cache will not be used|Timing cache header")) else "engine"
        device = re.search(r"expecting compute (\d+\.\d) got compute (\d+\.\d)", event.reason)
        origin = (
            f"for compute capability {device[2]}, and this GPU has {device[1]}"
            if device
            else "by another TensorRT version"
        )
        yield Match(event, Strength.DECISIVE, f"the {what} was made {origin}" + ("" if device else ", or is damaged"))


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if "timing cache" in match.message:
        yield Advice("delete the timing cache; the next build writes a new one")
        if case.settings.has("timingCacheFile"):
            yield Retry("build without the timing cache", case.settings.without("timingCacheFile"))
    else:
        yield Advice("delete the engine, and build it again with the TensorRT and on the GPU that will run it")


RULE = Rule("engine-incompatible", __doc__, detect, remedies, Fault.ENVIRONMENT)
