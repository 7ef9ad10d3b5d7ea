"""This TensorRT version doesn't have that flag or API.

TensorRT 10 removed `max_workspace_size`, `build_engine` and the binding API. 11 removed the precision flags
and calibrators, which TensorRT-RTX never had. Code can also be too new for the installed version.

Use the replacement, or install the version that the code was written for.

Sources:

- https://github.com/NVIDIA/TensorRT/issues/3923
- https://github.com/yuvraj108c/ComfyUI-Rife-Tensorrt/issues/25
"""

import re
from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Fault, Match, Remedy, Retry, Rule, Strength
from trtdoctor.settings.catalog import NEVER, span_of

_CONVERT = "set precision in the model: python -m modelopt.onnx.autocast --onnx_path model.onnx --output_path fp16.onnx"
_QUANTIZE = "put Q/DQ nodes in the model with modelopt.onnx.quantization, or install TensorRT 10"
_REPLACEMENTS = {
    r"max_?workspace_?size": "use config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, size_in_bytes)",
    r"build_?(?:cuda_?)?engine": "use builder.build_serialized_network(network, config)",
    r"(?:fp16|int8)_?mode": "use config.set_flag(trt.BuilderFlag.FP16), or INT8, in TensorRT 8 to 10",
    r"max_?batch_?size": "give the batch in an optimization profile",
    r"explicit_?batch": "call builder.create_network(0); the batch is always explicit",
    r"binding": "use the tensor API: num_io_tensors, get_tensor_name, get_tensor_shape",
    r"execute_async|enqueue(?:V2)?$": "use set_tensor_address and execute_async_v3",
    r"^k?(?:fp16|best)$|platform_?has_?fast|precision": f"{_CONVERT}; or install TensorRT 10",
    r"^k?int8$|calib|dynamic_?range": _QUANTIZE,
    r"^destroy$": "delete the object instead",
    r"plugin_creator_list": "use registry.all_creators",
    r"supports_model$": "use parser.supports_model_v2",
    r"^buildOnly$": "use --skipInference",
}
_ABSENT = (
    r"(?:tensorrt\w*(?:\.\w+)*|trt)' (?:object )?has no attribute '(\w+)'",
    r"nvinfer1::[\w:]+\W{1,3} has no member named \W(\w+)",
    r"\W(\w+)\W{1,2} is not a member of \W(?:nvinfer1|nvonnxparser)",
    r"no member named '(\w+)' in 'nvinfer1",
    r"cannot import name '(\w+)' from 'tensorrt",
    r"TypeError: (build_engine)\(\): incompatible function arguments",
    r"Unknown option: (--\w+)",
    r"Invalid TensorRT EP option: (\w+)",
    r"condition: !config\.getFlag\(BuilderFlag::(\w+)\)",
    r"Unknown (?:memory pool|preview feature|tactic source):? (\w+)",
    r"(--\w+(?:=\w+)?)(?:, --\S+)* (?:is|are) not in TensorRT",
)


def detect(case: Case) -> Iterator[Match]:
    for pattern in _ABSENT:
        for event, found in case.saying(pattern):
            span = span_of(found[1][2:]) if found[1].startswith("--") else None
            if span and case.version and case.has_flag(found[1][2:]):
                yield Match(event, Strength.CERTAIN, f"trtexec takes {found[1]} only once, and with = before its value")
            else:
                yield Match(event, Strength.CERTAIN, f"{case.version or 'this TensorRT version'} has no {found[1]}")


def remedies(case: Case, match: Match) -> Iterator[Remedy]:
    if " has no " not in match.message:
        yield Advice("write the flag once, as --name=value")
        return
    name = match.message.rpartition(" ")[2]
    span = span_of(name[2:]) if name.startswith("--") else None
    if span and case.log.facts.command:
        fitted = case.settings.limited_to(case.version).without(name[2:])
        yield Retry("use this version's flags", fitted)
    for pattern, advice in _REPLACEMENTS.items():
        if re.search(pattern, name.removeprefix("--"), re.I):
            yield Advice(advice)
            return
    if span and span.removed == NEVER:
        yield Advice(f"{name} needs TensorRT {span.since[0]}.{span.since[1]} or later")
    elif name == "--workspace":
        yield Advice("use --memPoolSize=workspace:N, with N a bare number of MiB")
    else:
        yield Advice("install the TensorRT version that this code was written for; it may be newer or older")


RULE = Rule("api-removed", __doc__, detect, remedies, Fault.SETTINGS)
