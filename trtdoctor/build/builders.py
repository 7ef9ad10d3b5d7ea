"""Finds a builder, and writes the command that builds a model with it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ..children import child
from ..errors import DoctorError
from ..settings import BuildSettings, Version
from ..settings.catalog import has_flag
from ..settings.plan import TRTEXEC_ONLY, Plan, make_plan
from ..text import one_line

WORKER = Path(__file__).with_name("worker.py")
KINDS = ("tensorrt", "trtexec", "rtx")  # in order of preference
MODULES = {"tensorrt": "tensorrt", "rtx": "tensorrt_rtx"}
OLDEST_MODULE = (8, 6)
_TRTEXEC_FOLDERS = ("/usr/src/tensorrt/bin", "/opt/tensorrt/bin")
_DESCRIBE_SECONDS = 120
_INSTALL = {
    "tensorrt": "install it with `pip install tensorrt`, or point --python at an interpreter that has it",
    "rtx": "install it with `pip install tensorrt-rtx`, which has wheels for Linux and Windows",
    "trtexec": "put it on PATH; it comes with TensorRT's tar, zip and deb packages, but not with pip's",
}


@dataclass
class Builder:
    kind: str  # one of KINDS, or "command"
    program: list[str]  # the interpreter, trtexec, or the user's command with its placeholders
    version: Version | None = None
    release: str = ""  # the full version, with the build number
    python: str | None = None
    problem: str | None = None  # why it can't be used; "" if it just isn't there
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        if self.kind == "command":
            return f"the command {Path(self.program[0]).name}"
        return f"trtexec, {self.version}" if self.kind == "trtexec" else str(self.version)

    @property
    def times_on_gpu(self) -> bool:
        return self.kind != "rtx"

    @property
    def takes_flags(self) -> bool:
        return self.kind != "command" or "{args}" in self.program

    def lacking(self, settings: BuildSettings) -> list[str]:
        """The flags that this builder can't honour."""
        if not self.takes_flags:
            return [arg.partition("=")[0] for arg in settings.to_args()]
        if self.kind in MODULES:
            beyond = [f"--{name}" for name, _ in settings.options if name in TRTEXEC_ONLY]
        else:
            beyond = ["--memPoolSize=tacticDRAM"] if self.kind == "trtexec" and "tacticDRAM" in settings.pools else []
        return list(dict.fromkeys(settings.lacking_in(self.version) + beyond))

    def plan(self, model: str, settings: BuildSettings) -> Plan:
        return {"module": MODULES.get(self.kind, "tensorrt"), "model": model, **make_plan(settings, self.version)}

    def command(
        self, model: Path, settings: BuildSettings, engine: Path | None, plan_file: Path, gpu: bool
    ) -> list[str]:
        if self.kind in MODULES:
            plan = self.plan(str(model), settings) | {"engine": engine and str(engine), "for_this_gpu": gpu}
            plan_file.write_text(json.dumps(plan), encoding="utf-8")
            return [*self.program, str(WORKER), str(plan_file)]
        args = settings.to_args(self.version) + ([f"--saveEngine={engine}"] if engine else [])
        if self.kind == "trtexec":
            build_only = "--skipInference" if has_flag("skipInference", self.version) else "--buildOnly"
            return [*self.program, f"--onnx={model}", *args, "--verbose", build_only]
        return [
            part
            for word in self.program
            for part in (args if word == "{args}" else [word.replace("{model}", str(model))])
        ]


def choose_builder(kind: str = "auto", python: str | None = None, command: str | None = None) -> Builder:
    if command is not None:
        return _custom(command)
    if kind not in ("auto", *KINDS):
        raise DoctorError(f"There is no builder '{kind}'; choose auto, tensorrt, trtexec or rtx.")
    passed_over: list[Builder] = []
    for builder in find_builders(KINDS if kind == "auto" else [kind], python):
        if builder.problem is None:
            builder.notes = [f"{other.kind} was passed over: {other.problem}" for other in passed_over if other.problem]
            if kind == "auto" and builder.kind == "rtx":
                builder.notes.append("Classic TensorRT was not found, so it was not tried; its result may differ.")
            return builder
        passed_over.append(builder)
    reported = next((builder for builder in passed_over if builder.problem), passed_over[-1])
    state = f"can't be used ({reported.problem})" if reported.problem else "was not found"
    raise DoctorError(f"The {reported.kind} builder {state}; {_INSTALL[reported.kind]}.")


def find_builders(kinds: Sequence[str], python: str | None = None) -> list[Builder]:
    """Asks each in a process of its own, all at once."""
    with ThreadPoolExecutor(len(kinds)) as pool:
        return list(
            pool.map(lambda kind: _trtexec() if kind == "trtexec" else _module(kind, python or sys.executable), kinds)
        )


def _module(kind: str, python: str) -> Builder:
    output = _output_of([python, str(WORKER), "--describe", MODULES[kind]])
    try:
        found = json.loads(next(line for line in reversed(output.splitlines()) if line.startswith('{"python"')))
    except (StopIteration, ValueError):
        return Builder(
            kind, [python], problem=f"importing it ended {python}: {one_line(output[-200:]) or 'no message'}"
        )
    if "version" not in found:
        return Builder(kind, [python], python=found["python"], problem=one_line(found["error"]))
    version = Version.parse(found["version"], rtx=kind == "rtx")
    problem = f"{version} is older than 8.6; use its trtexec" if version.release < OLDEST_MODULE else None
    return Builder(kind, [python], version, found["version"], found["python"], problem)


def _trtexec() -> Builder:
    path = shutil.which("trtexec") or shutil.which("trtexec", path=os.pathsep.join(_TRTEXEC_FOLDERS))
    if not path:
        return Builder("trtexec", [], problem="")
    output = _output_of([path, "--help"])
    if banner := re.search(r"\[TensorRT (v\d+)\]", output):
        return Builder("trtexec", [path], Version.parse(banner[1]), banner[1])
    return Builder("trtexec", [path], problem=f"{path} doesn't start: {one_line(output[:200])}")


def _custom(command: str) -> Builder:
    try:
        words = (
            [word.strip('"') for word in shlex.split(command, posix=False)] if os.name == "nt" else shlex.split(command)
        )
    except ValueError as error:
        raise DoctorError(f"--builder-command can't be read ({error}); check its quotes.") from error
    if not any("{model}" in word for word in words):
        raise DoctorError(
            "--builder-command needs {model} where the model's path goes, as in 'mybuild {model} {args}'."
        )
    if not shutil.which(words[0]):
        raise DoctorError(f"--builder-command starts with {words[0]}, which is no program that can be run.")
    return Builder("command", words)


def _output_of(command: list[str]) -> str:
    try:
        with child(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            return process.communicate(timeout=_DESCRIBE_SECONDS)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        return f"no answer in {_DESCRIBE_SECONDS} s"
    except OSError as error:
        raise DoctorError(f"Can't run {command[0]}: {error.strerror}. Give the path of a program.") from error
