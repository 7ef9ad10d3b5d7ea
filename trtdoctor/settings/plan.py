"""Turns settings into a plan: the Python API's names and values, as JSON that the worker applies."""

from collections.abc import Callable
from typing import Any

from ..errors import DoctorError
from . import catalog
from .build_settings import BuildSettings
from .version import NEWEST, Version

Plan = dict[str, Any]

_TYPES = {"fp32": "FLOAT", "fp16": "HALF", "bf16": "BF16", "int8": "INT8", "int32": "INT32", "int64": "INT64"}
_TYPES |= {"bool": "BOOL", "uint8": "UINT8", "fp8": "FP8", "int4": "INT4"}
_NUMBERS = {
    "builderOptimizationLevel": "builder_optimization_level",
    "avgTiming": "avg_timing_iterations",
    "minTiming": "min_timing_iterations",
    "maxAuxStreams": "max_aux_streams",
    "maxTactics": "max_num_tactics",
    "l2LimitForTiling": "l2_limit_for_tiling",
    "useDLACore": "DLA_core",
}
# flag: the config attribute, its enum, and the member for each value
_CHOICES = {
    "profilingVerbosity": (
        "profiling_verbosity",
        "ProfilingVerbosity",
        {"none": "NONE", "detailed": "DETAILED", "verbose": "DETAILED"}
        | dict.fromkeys(["layer_names_only", "default"], "LAYER_NAMES_ONLY"),
    ),
    "hardwareCompatibilityLevel": (
        "hardware_compatibility_level",
        "HardwareCompatibilityLevel",
        {"none": "NONE", "ampere+": "AMPERE_PLUS", "samecomputecapability": "SAME_COMPUTE_CAPABILITY"},
    ),
    "runtimePlatform": (
        "runtime_platform",
        "RuntimePlatform",
        {"sameasbuild": "SAME_AS_BUILD", "windowsamd64": "WINDOWS_AMD64"},
    ),
    "tilingOptimizationLevel": (
        "tiling_optimization_level",
        "TilingOptimizationLevel",
        {"0": "NONE", "1": "FAST", "2": "MODERATE", "3": "FULL"},
    ),
}
_PARSER_FLAGS = {
    "nativeInstanceNorm": ("NATIVE_INSTANCENORM", True),
    "pluginInstanceNorm": ("NATIVE_INSTANCENORM", False),
    "uint8AsymmetricQuantizationDLA": ("ENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA", True),
    "enablePluginOverride": ("ENABLE_PLUGIN_OVERRIDE", True),
    "adjustForDLA": ("ADJUST_FOR_DLA", True),
    "reportCapabilityDLA": ("REPORT_CAPABILITY_DLA", True),
}
_CONSTRAINTS = {"none": "", "obey": "OBEY_PRECISION_CONSTRAINTS", "prefer": "PREFER_PRECISION_CONSTRAINTS"}

# What trtexec does for these goes beyond the builder's API.
TRTEXEC_ONLY = (
    *("minShapesCalib", "optShapesCalib", "maxShapesCalib", "calibProfile", "safe", "cpuOnly"),
    *("remoteAutoTuningConfig", "setBuildRoute", "markUnfusedTensorsAsDebugTensors"),
)


def make_plan(settings: BuildSettings, version: Version | None) -> Plan:
    release = version.release if version else NEWEST
    plan: Plan = {
        "profiles": [{name: list(map(list, shapes)) for name, shapes in p.items()} for p in settings.profiles],
        "pools": {catalog.POOLS[name].api_name: size for name, size in settings.pools.items()},
        "tactic_sources": dict(settings.tactic_sources),
        "preview": {catalog.PREVIEW_FEATURES[name].api_name: on for name, on in settings.preview.items()},
        "strongly_typed": settings.has("stronglyTyped"),
        "flags": _builder_flags(settings, version),
        "parser_flags": dict(_PARSER_FLAGS[name] for name, _ in settings.options if name in _PARSER_FLAGS),
        "config": _config(settings),
        "input_formats": _formats(settings, "inputIOFormats"),
        "output_formats": _formats(settings, "outputIOFormats"),
        "layer_precisions": _by_layer(settings, "layerPrecisions", lambda text: _choose("type", text, _TYPES)),
        "layer_output_types": _by_layer(
            settings, "layerOutputTypes", lambda text: [_choose("type", part, _TYPES) for part in text.split("+")]
        ),
        "layer_devices": _by_layer(settings, "layerDeviceTypes", str.upper),
        "decomposable_attentions": _split(settings.get("decomposableAttentions")),
        "debug_tensors": _split(settings.get("markDebug")),
        "static_plugins": [value for name, value in settings.options if name in ("plugins", "staticPlugins")],
        "dynamic_plugins": [value for name, value in settings.options if name == "dynamicPlugins"],
        "serialized_plugins": [value for name, value in settings.options if name == "setPluginsToSerialize"],
        "timing_cache": settings.get("timingCacheFile"),
        "calibration_cache": settings.get("calib"),
    }
    if settings.has("versionCompatible") and release < (10, 0):
        plan["parser_flags"]["NATIVE_INSTANCENORM"] = True
    return {key: value for key, value in plan.items() if value}


def _builder_flags(settings: BuildSettings, version: Version | None) -> dict[str, bool]:
    if settings.has("stronglyTyped"):  # trtexec drops the precision switches then
        settings = settings.without(*catalog.PRECISION_FLAGS)
    names = [name for name, _ in settings.options]
    if "best" in names:
        names += [name for name in ("fp16", "int8", "bf16") if catalog.has_flag(name, version)]
    if "stripAllWeights" in names:
        names += ["refit", "stripWeights"]
    if "buildDLAStandalone" in names:
        names.append("directIO")
    flags = {catalog.BUILD_FLAGS[name].span.api_name: True for name in names}
    flags[_choose("--precisionConstraints", settings.get("precisionConstraints") or "none", _CONSTRAINTS)] = True
    if settings.get("sparsity") in ("enable", "force"):
        flags["SPARSE_WEIGHTS"] = True
    if "useDLACore" in names and not settings.has("int8", "stronglyTyped") and catalog.has_flag("fp16", version):
        flags["FP16"] = True  # DLA has no FP32
    if "noTF32" in names:
        flags["TF32"] = False
    flags.pop("")
    return flags


def _config(settings: BuildSettings) -> dict[str, int | list[str]]:
    """Config attributes; an enum value is [enum, member]."""
    config: dict[str, int | list[str]] = {}
    for name, value in settings.options:
        if name in _NUMBERS:
            if not value.lstrip("-").isdecimal():
                raise DoctorError(f"--{name} takes a whole number, not '{value}'.")
            config[_NUMBERS[name]] = int(value)
        elif name in _CHOICES:
            attribute, enum, members = _CHOICES[name]
            config[attribute] = [enum, _choose(f"--{name}", value, members)]
    if settings.has("useDLACore"):
        config["default_device_type"] = ["DeviceType", "DLA"]
    if settings.has("buildDLAStandalone"):
        config["engine_capability"] = ["EngineCapability", "DLA_STANDALONE"]
    return config


def _choose(what: str, value: str, choices: dict[str, str]) -> str:
    if value.lower() not in choices:
        raise DoctorError(f"'{value}' is no valid {what}; use one of {', '.join(choices)}.")
    return choices[value.lower()]


def _split(value: str | None) -> list[str]:
    return value.split(",") if value else []


def _formats(settings: BuildSettings, flag: str) -> list[tuple[str | None, list[str]]]:
    formats = []
    for spec in _split(settings.get(flag)):
        dtype, _, layouts = spec.rpartition(":")
        names = ["LINEAR" if layout == "chw" else layout.upper() for layout in layouts.split("+")]
        formats.append((_choose("type", dtype, _TYPES) if dtype else None, names))
    return formats


def _by_layer(settings: BuildSettings, flag: str, convert: Callable[[str], object]) -> dict[str, object]:
    pairs = (spec.rpartition(":") for spec in _split(settings.get(flag)))
    return {layer.strip("'"): convert(value) for layer, _, value in pairs}
