"""Models are loaded without their weights, and written out whole."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtdoctor.graph.model import Model
from trtdoctor.graph.weights import WeightFile, on_disk
from trtdoctor.graph.wire import write_edited


def chain(count):
    weights = [numpy_helper.from_array(np.full((48, 48), index, "float32"), f"w{index}") for index in range(count)]
    nodes = [helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"t{i + 1}"], doc_string="-" * 999) for i in range(count)]
    ends = [helper.make_tensor_value_info(f"t{index}", onnx.TensorProto.FLOAT, [1, 48]) for index in (0, count)]
    return helper.make_model(helper.make_graph(nodes, "chain", ends[:1], ends[1:], weights), doc_string="ZZZZ")


def test_writing_in_parts_keeps_every_byte():
    unknown_field = b"\xf8\x07\x01"
    data = chain(100).SerializeToString().replace(b"ZZZZ", b"\xff\xfeno") + unknown_field
    parts = []
    write_edited(onnx.ModelProto.FromString(data), Path("copy.onnx"), lambda part: parts.append(part.HasField("graph")))
    assert Path("copy.onnx").read_bytes() == data
    assert sum(parts) > 1


def test_probes_share_one_copy_of_the_weights():
    onnx.save(original := chain(600), "model.onnx")
    structure, shared = Model.load("model.onnx").proto, WeightFile(Path("weights.bin"))
    assert len(on_disk(structure)) == 600
    for name in ("a.onnx", "b.onnx"):
        shared.save(structure, Path(name))
        assert [t.raw_data for t in onnx.load(name).graph.initializer] == [
            t.raw_data for t in original.graph.initializer
        ]
    assert Path("weights.bin").stat().st_size == 600 * 48 * 48 * 4
