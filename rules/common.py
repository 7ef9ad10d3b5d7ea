"""Remedies that several causes share."""

from collections.abc import Iterator

from trtdoctor.rule import Advice, Case, Remedy, Retry, Rewrite
from trtdoctor.settings.commands import shell_line


def on_model(case: Case, command: str) -> str:
    """The command with the user's model in place of the word MODEL."""
    return shell_line([case.log.facts.model or "model.onnx" if word == "MODEL" else word for word in command.split()])


def fold_constants(case: Case) -> Iterator[Remedy]:
    if case.model:
        yield Rewrite("fold-constants")
    else:
        command = on_model(case, "polygraphy surgeon sanitize MODEL --fold-constants -o folded.onnx")
        yield Advice("fold the model's constants, then build the result", command)


def static_shapes(case: Case) -> Iterator[Remedy]:
    if case.settings.is_dynamic:
        static = case.settings.with_static_shapes()
        yield Retry("build with static shapes, one engine for each size", static, changes_interface=True)
    elif not case.log.facts.settings_known and not case.settings.profiles:
        yield Advice("if the inputs are dynamic, try static shapes (min = opt = max)")


def higher_precision(case: Case) -> Iterator[Remedy]:
    for flags, name in ((("int8", "fp8", "int4", "best"), "8-bit precision"), (("fp16", "bf16"), "16-bit precision")):
        if case.settings.has(*flags):
            settings = case.settings.without(*flags, "calib", "int8", "best")
            yield Retry(f"build without {name}", settings)


def lowest_effort(case: Case, summary: str, level: int) -> Iterator[Remedy]:
    """RTX times no tactics, so its optimization level changes no outcome."""
    if not case.is_rtx and int(case.settings.get("builderOptimizationLevel") or 3) > level:
        yield Retry(summary, case.settings.with_option("builderOptimizationLevel", level))


def upgrade(case: Case, reason: str) -> Iterator[Remedy]:
    if case.is_rtx:
        yield Advice("try classic TensorRT, which supports more than TensorRT-RTX does")
    else:
        current = f" than {case.version.major}.{case.version.minor}" if case.version else ""
        yield Advice(f"try a newer TensorRT{current}: {reason}")


def reduce_and_report(case: Case) -> Iterator[Remedy]:
    if not case.model:
        yield Advice("find the failing nodes and a tested fix by building", "trtdoctor diagnose --from BUILD.log")
