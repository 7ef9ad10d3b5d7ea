"""Runs ONNX's own node tests through `diagnose`, and counts what is explained and what is repaired.

usage: python benchmarks/node_tests.py [--jobs N] [--match TEXT] [--results FILE]

A failure counts as repaired only if a verified fix keeps the model's inputs and outputs, and the fixed model
gives the test's expected outputs, in ONNX Runtime or else in ONNX's reference implementation.
"""

import argparse
import json
import os
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

import trtdoctor

VAGUE = ("unknown", "cause-not-in-log")


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def outputs_of(model, inputs):
    feed = {value.name: as_array(array) for value, array in zip(model.graph.input, inputs)}
    try:
        onnxruntime.set_default_logger_severity(4)
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    except Exception:
        return ReferenceEvaluator(model).run(None, feed)


def is_right(fixed, original, data_sets, rtol, atol):
    if fixed.graph.input != original.graph.input or fixed.graph.output != original.graph.output:
        return False
    try:
        for inputs, expected in data_sets:
            for got, wanted in zip(outputs_of(fixed, inputs), map(as_array, expected), strict=True):
                assert got.shape == wanted.shape
                np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol, atol)
    except Exception:
        return False
    return True


def run_case(case):
    name, serialized, *expectations = case
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(serialized)
        try:
            diagnosis = trtdoctor.diagnose(path, builder="rtx", out=Path(folder, "out"), timeout=60)
        except Exception as error:
            return {
                "name": name,
                "cause": "unknown",
                "message": f"trtdoctor raised {error!r}",
                "fixed": False,
                "right": False,
            }
        fixes = [fix for cause in diagnosis.causes[:1] for fix in cause.fixes if fix.status == "verified"]
        right = any(is_right(onnx.load(fix.model or path), onnx.load(path), *expectations) for fix in fixes[:1])
        return {
            "name": name,
            "cause": diagnosis.cause,
            "message": diagnosis.causes[0].message if diagnosis.causes else "",
            "fixed": bool(fixes),
            "right": right,
            "tried": [
                [fix.summary, *fix.notes] for c in diagnosis.causes[:1] for fix in c.fixes if fix.status != "untested"
            ],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--match", nargs="*", default=[""], help="only the tests with one of these in their names")
    parser.add_argument("--results", type=Path, help="write each test's result here, as JSON lines")
    options = parser.parse_args()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        tests = [test for test in collect_testcases(None) if any(text in test.name for text in options.match)]
    cases = [(t.name, t.model.SerializeToString(), t.data_sets, t.rtol, t.atol) for t in tests]
    results = []
    with (
        ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool,
        open(options.results or os.devnull, "w") as log,
    ):
        for result in pool.map(run_case, cases):
            results.append(result)
            print(json.dumps(result), file=log, flush=True)
    failed = [result for result in results if result["cause"]]
    print(f"onnx {onnx.__version__}: {len(failed)} of {len(results)} node tests fail to build")
    for label, count in [
        ("with a specific cause", sum(result["cause"] not in VAGUE for result in failed)),
        ("with a verified fix", sum(result["fixed"] for result in failed)),
        ("repaired, with the same interface and the expected outputs", sum(result["right"] for result in failed)),
    ]:
        print(f"{count:5} ({count / max(len(failed), 1):.1%}) {label}")
    for cause, count in Counter(result["cause"] for result in failed).most_common():
        print(f"{count:5} {cause}, {sum(r['right'] for r in failed if r['cause'] == cause)} repaired")


if __name__ == "__main__":
    main()
