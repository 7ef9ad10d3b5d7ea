"""CUDA can't start.

The error number says why: 35, the driver is older than the CUDA runtime, or absent; 100, no GPU is visible;
222, the code was compiled by a newer toolkit than the driver knows; 803 and 804, the driver's parts don't
match. `pip install tensorrt` picks the newest CUDA, which an older driver can't run.

Update the driver, or install the TensorRT build for the CUDA version that `nvidia-smi` shows.

Sources:

- https://docs.nvidia.com/deeplearning/tensorrt/latest/reference/troubleshooting-error-messages.html
- https://github.com/lc700x/desktop2stereo/issues/6
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, Match, Remedy, Rule, Strength, events

_REASONS = {
    2: ("the GPU has no memory free to start on", "end the other processes on the GPU"),
    3: ("it could not be initialized in this process", "start workers with spawn: CUDA doesn't survive a fork"),
    35: (
        "the driver is older than the CUDA runtime, or absent",
        "update the driver, or install TensorRT for the CUDA version that nvidia-smi shows, such as tensorrt-cu12",
    ),
    100: ("no GPU is visible", "check CUDA_VISIBLE_DEVICES, and start a container with --gpus all"),
    222: (
        "the code is from a newer CUDA toolkit than the driver",
        "update the driver, or rebuild with an older toolkit",
    ),
    803: ("the display driver and its CUDA library differ", "reboot, or reinstall the driver"),
    804: ("this GPU can't use the forward-compatibility libraries", "remove cuda-compat from the library path"),
    999: ("the driver gave an unknown error", "reboot, or reload the nvidia_uvm module"),
}
_WORDS = {
    "driver version is insufficient": 35,
    "no CUDA-capable device": 100,
    "unsupported toolchain": 222,
    "unsupported display driver": 803,
    "forward compatibility was attempted": 804,
}
_FAILED = (
    r"(?i:CUDA initialization failure with error):? (\d{1,4})|"
    + "|".join(_WORDS)
    + "|cuInit failed|Found no NVIDIA driver"
    + r"|Cuda Runtime \(initialization error"
)


def detect(case: Case) -> Iterator[Match]:
    for event, found in case.logged(_FAILED):
        # TensorRT-RTX builds with no GPU, and then adds a false error 35 to every other error.
        others = [e for e in case.failures if e.from_tensorrt and not isinstance(e, events.FollowOn | events.Crash)]
        if others and not re.search(_FAILED + "|catchCudaError", others[0].wording) and "nitialization" not in found[0]:
            continue
        if case.failures or "nitialization" in found[0] or event.text.startswith("Cuda failure"):
            code = int(found[1]) if found[1] else _WORDS.get(found[0], 3 if "Cuda Runtime" in found[0] else 100)
            reason = f": {_REASONS[code][0]}" if code in _REASONS else ""
            yield Match(
                event, Strength.DECISIVE, f"CUDA can't start (error {code}){reason}", figures={"cuda_error": code}
            )


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if (code := int(match.figures["cuda_error"])) in _REASONS:
        yield Advice(_REASONS[code][1])
    yield Advice("see the driver, the GPU and the CUDA version that each builder needs", "trtdoctor env")


RULE = Rule("cuda-init-failure", __doc__, detect, remedies, Fault.ENVIRONMENT)
