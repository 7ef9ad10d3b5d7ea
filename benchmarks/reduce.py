"""Runs trtdoctor's reducer and Polygraphy's on the real failing models, each from a cold start.

usage: python benchmarks/reduce.py FOLDER [NAME ...] [--jobs N] [--no-polygraphy]

FOLDER holds the models; missing ones are made first. Polygraphy runs once with each set of options below, and
its best result counts: the same error before another, then fewer nodes, then less time.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import onnx
import real_models

from trtdoctor import BuildSettings
from trtdoctor.settings import Version
from trtdoctor.settings.commands import polygraphy_command, split_command

# What marks each model's error. Polygraphy needs this; trtdoctor is not told.
ERRORS = {
    "esrgan": "Strided & Dilated Deconv",
    "vit": "Strided & Dilated Deconv",
    "resnet_two_faults": "K exceeds the maximum",
    "minilm_quantized": "Non-zero zero point",
    "resnet_qdq": "input has type Int32",
    "swin": "OutOfMemory",
    "piper": "NonZero plugin",
    "piper_flow": "nbdims_bias",
}
ENVIRONMENT = {**os.environ, "POLYGRAPHY_USE_TENSORRT_RTX": "1"}


@dataclass
class Result:
    seconds: float
    builds: int
    nodes: int | None
    same: bool
    options: str = ""


def convert_command(model, flags):
    command = split_command(polygraphy_command(str(model), BuildSettings.from_args(flags), Version.parse("rtx-1")))
    return [os.devnull if word == "model.engine" else word for word in command[1:]]


def shows_error(model, flags, name):
    """Both tools' results are judged by the same independent build."""
    run = subprocess.run(
        convert_command(model, flags), env=ENVIRONMENT, capture_output=True, text=True, errors="replace"
    )
    return run.returncode != 0 and ERRORS[name] in run.stdout + run.stderr


def polygraphy_options(flags):
    """Each set of options for `debug reduce`, with the flags that its check then builds with."""
    settings = BuildSettings.from_args(flags)
    yield "regex", [], settings.with_profiles([]).to_args()
    if settings.profiles:
        shapes = [f"{name}:[{','.join(map(str, shapes.max))}]" for name, shapes in settings.profiles[0].items()]
        yield "regex, frozen shapes", ["--model-input-shapes", *shapes], settings.with_profiles([]).to_args()
        yield "regex, profile, inputs kept", ["--no-reduce-inputs"], flags


def run_polygraphy(model, flags, name, limit):
    results = []
    for label, options, check_flags in polygraphy_options(flags):
        with tempfile.TemporaryDirectory() as folder:
            command = ["polygraphy", "debug", "reduce", model, "-o", "out.onnx", "--fail-regex", ERRORS[name], *options]
            command += ["--check", *convert_command("polygraphy_debug.onnx", check_flags)]
            start = time.monotonic()
            try:
                output = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, timeout=limit).stdout
            except subprocess.TimeoutExpired as expired:
                output = expired.stdout or b""
            seconds, reduced = time.monotonic() - start, Path(folder, "out.onnx")
            nodes = len(onnx.load(reduced).graph.node) if reduced.exists() else None
            same = nodes is not None and shows_error(reduced, check_flags, name)
            results.append(Result(seconds, len(re.findall(rb"RUNNING \| Iteration", output)), nodes, same, label))
            print(f"  {name}: {results[-1]}", file=sys.stderr, flush=True)
    return min(results, key=lambda result: (not result.same, result.nodes or float("inf"), result.seconds))


def run_trtdoctor(model, flags, name, jobs):
    """The result at the first confirmed reproducer and at the minimal one, and the builds that locating took."""
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "out")
        command = [
            "trtdoctor",
            "diagnose",
            model,
            *flags,
            "--builder=rtx",
            "--no-fix",
            f"--jobs={jobs}",
            f"--out={folder}",
        ]
        start, stored, moments = time.monotonic(), Path(folder, "diagnosis.json"), {}
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            running = True
            while running:
                running = process.poll() is None
                diagnosis = json.loads(stored.read_text()) if stored.exists() else {"reproducers": []}
                for reproducer in diagnosis["reproducers"][:1]:
                    now = Result(time.monotonic() - start, diagnosis["builds"], len(reproducer["nodes"]), False)
                    moments.setdefault("first", now)
                    if reproducer["minimal"] or not running:
                        moments.setdefault("minimal", now)
                time.sleep(0.02)
        reproducer = diagnosis["reproducers"][0]
        moments["minimal"].same = shows_error(Path(folder, reproducer["model"]), reproducer["args"], name)
        return (
            moments["first"],
            moments["minimal"],
            diagnosis["builds_by_stage"]["locate"],
            len(diagnosis["reproducers"]),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--no-polygraphy", action="store_true")
    parser.add_argument("--limit", type=float, default=180, help="seconds for each Polygraphy run")
    options = parser.parse_args()
    print(
        "| Model | Nodes | Builds to locate | First reproducer | Minimal reproducer | Faults | Polygraphy | Its "
        "options |"
    )
    print("|---|---|---|---|---|---|---|---|")
    speedups = []
    for name, flags in real_models.make(options.folder, options.names).items():
        model = str(options.folder.absolute() / f"{name}.onnx")
        first, minimal, locating, faults = run_trtdoctor(model, flags, name, options.jobs)
        peer = None if options.no_polygraphy else run_polygraphy(model, flags, name, options.limit)
        cells = [name, f"{len(onnx.load(model).graph.node):,}", locating, cell(first, False), cell(minimal), faults]
        print("|", " | ".join(map(str, [*cells, cell(peer), peer.options if peer else ""])), "|", flush=True)
        speedups += [(peer.seconds / first.seconds, peer.seconds / minimal.seconds, peer.same)] if peer else []
    for label, rows in [("all models", speedups), ("where Polygraphy keeps the error", [s for s in speedups if s[2]])]:
        if rows:
            first, minimal = (statistics.geometric_mean(row[i] for row in rows) for i in (0, 1))
            print(
                f"\nLess wall time, {label}: {first:.1f}x to the first reproducer, {minimal:.1f}x to the minimal one."
            )


def cell(result, judged=True):
    if result is None:
        return ""
    verdict = "" if not judged else ", same error" if result.same else ", **not the error**"
    outcome = "**no result**" if result.nodes is None else f"{result.nodes} left{verdict}"
    return f"{result.seconds:.1f} s, {result.builds} builds, {outcome}"


if __name__ == "__main__":
    main()
