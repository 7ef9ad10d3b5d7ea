"""A shared library or Python module can't be loaded.

TensorRT loads its builder resources, its plugins, and in 8.x cuDNN and cuBLAS, at run time, through the
library search path. A library that is present can still fail to load when one that it needs is not.
Turning off the cuDNN tactic source doesn't help: the library is loaded regardless.

Install the named library, and put its folder on `LD_LIBRARY_PATH`, or `PATH` on Windows.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/2908
- https://github.com/cyrusbehr/tensorrt-cpp-api/issues/78
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, Match, Remedy, Rule, Strength

_MISSING = (
    r"cannot open shared object file|Unable to (?:load|open) library"
    r"|Could not (?:load|locate) (?:dynamic )?(?:library|\S+\.dll)|LoadLibrary failed|DLL load failed"
    r"|Could not find:? (?:module )?\S+\.dll|error while loading shared libraries"
    r"|No module named '?(?:tensorrt|nvidia|cuda|pycuda|polygraphy|onnx|torch_tensorrt|torch2trt)"
    r"|Please install TensorRT libraries|Failed to load (?:shared )?library|\.dll was not found"
    r"|NvInfer\w*\.h: No such file|cannot find -lnv|trtexec: (?:command )?not found"
    r"|WinError 126"
)
_NAMES = (
    r"([\w+.-]+\.so[.\d]*): cannot open",
    r"No module named '?([\w.]+)",
    r"([\w+.-]+\.(?:so(?:\.\d+)*|dll|h))\b",
)


def detect(case: Case) -> Iterator[Match]:
    for event, _ in case.saying(_MISSING):
        name = next((found[1] for pattern in _NAMES if (found := re.search(pattern, event.reason[:1500]))), None)
        yield Match(event, Strength.CERTAIN, f"{name or 'a library'} can't be loaded")


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    name = match.message.removesuffix(" can't be loaded")
    path = "PATH" if ".dll" in name else "LD_LIBRARY_PATH"
    major = re.search(r"(?:\.so\.|64_|_)(\d+)", name)
    if "No module named" in match.event.wording:
        package = "tensorrt" if name.startswith("tensorrt_") and "rtx" not in name else name.partition(".")[0]
        yield Advice(f"install the {package} package into the Python that runs the build")
    elif "builder_resource_win" in name and "10.2" in name:
        yield Advice("use another release: TensorRT 10.2.0's Linux wheel looks for a Windows library")
    elif "providers_tensorrt" in name:
        yield Advice(f"install the TensorRT major version that this ONNX Runtime was built for, and put it on {path}")
    else:
        owners = {
            "cudnn": "cuDNN",
            "zlib": "zlib",
            "libcuda.": "the NVIDIA driver",
            "nvinfer": "TensorRT",
            "nvonnx": "TensorRT",
        }
        owner = next((owner for word, owner in owners.items() if word in name), "CUDA" if "cu" in name else None)
        what = f"{owner} {major[1]}" if owner in ("cuDNN", "TensorRT") and major else owner or "it"
        yield Advice(f"install {what}, and put the folder that holds {name} on {path}")
    yield Advice("see which builders and libraries are found", "trtdoctor env")


RULE = Rule("library-missing", __doc__, detect, remedies, Fault.ENVIRONMENT)
