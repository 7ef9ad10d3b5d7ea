"""Maps TensorRT's layer names to the ONNX nodes behind them."""

import re
from itertools import accumulate

from .model import Model, Node

_JOINS = re.compile(r" \+ |, | \|\| | -> |PWN\(|^\d-layer MLP: |^Reformatting CopyNode for \w+ Tensor \d+ to ")
_SUFFIX = re.compile(
    r"(?:_(?:\d+|OutputLayer|InputLayer|output|input|(?:de)?quantize_scale_node|clone|copy)| ?\[\w+\]|\))$"
)
_UNNAMED = re.compile(r"\(Unnamed Layer\* (\d{1,9})\) \[([\w ]+)\]")
_LAYER_OPS = {
    "Convolution": "Conv",
    "Deconvolution": "ConvTranspose",
    "Shuffle": "Reshape Transpose Squeeze Unsqueeze Flatten DepthToSpace SpaceToDepth",
    "ElementWise": "Add Sub Mul Div Pow Min Max Clip Equal Greater Less And Or",
    "Matrix Multiply": "MatMul Gemm",
    "Fully Connected": "MatMul Gemm",
    "Activation": "Relu Sigmoid Tanh LeakyRelu Clip Elu HardSigmoid",
    "Pooling": "MaxPool AveragePool GlobalAveragePool",
    "Concatenation": "Concat",
    "Scale": "BatchNormalization",
    "Recurrence": "Loop Scan LSTM GRU RNN",
    "Quantize": "QuantizeLinear",
    "Dequantize": "DequantizeLinear",
}


def resolve_layer(model: Model, layer: str) -> tuple[list[Node], bool]:
    """The nodes behind a layer or tensor name, and whether that is an estimate."""
    if exact := _named(model, layer):
        return exact, False
    if found := re.fullmatch(r"\{ForeignNode\[(.*)\]\}\S*", layer):
        return _region(model, found[1]), "..." in found[1]
    parts = [part.strip() for part in _JOINS.split(layer)]
    nodes = {node.index: node for part in parts for node in _stripped(model, part)}
    if nodes:
        return [nodes[index] for index in sorted(nodes)], False
    return [node for part in parts for node in _unnamed(model, part)], True


def _named(model: Model, name: str) -> list[Node]:
    if name in model.by_name:
        return [model.by_name[name]]
    tensor = name.removeprefix("node_of_")
    producer = model.producer(tensor)
    return [producer] if producer is not None else model.consumers(tensor)[:1] if tensor in model.constants else []


def _stripped(model: Model, name: str) -> list[Node]:
    """TensorRT adds suffixes to the layers that it makes for a node."""
    for _ in range(8):
        if (nodes := _named(model, name)) or not _SUFFIX.search(name):
            return nodes
        name = _SUFFIX.sub("", name)
    return []


def _region(model: Model, span: str) -> list[Node]:
    """The nodes on the paths between a ForeignNode's two ends, which come in either order."""
    splits = [(span[: dots.start()], span[dots.start() + 3 :]) for dots in re.finditer(r"(?=\.\.\.)", span)][:8]
    options = [[resolve_layer(model, end)[0] for end in ends] for ends in splits or [(span, span)]]
    ends = {node.index for end in max(options, key=lambda pair: sum(map(bool, pair))) for node in end}
    after, before = model.reach(ends, lambda node: node.consumers), model.reach(ends, lambda node: node.producers)
    return [model.nodes[index] for index in sorted(after & before) if model.nodes[index].op != "Constant"]


def _unnamed(model: Model, name: str) -> list[Node]:
    """Layers are numbered as they are made: about one for each node, and one for each constant operand."""
    found = _UNNAMED.search(name)
    if not found:
        return []
    weights_inside = ("Conv", "ConvTranspose", "BatchNormalization", "Reshape")
    counts = (
        0
        if node.op == "Constant"
        else 1 + (node.op not in weights_inside) * sum(t.name in model.constants for t in node.inputs)
        for node in model.nodes
    )
    ops = _LAYER_OPS.get(found[2], found[2]).split()
    candidates = [
        (abs(made - 1 - int(found[1])), node.index)
        for node, made in zip(model.nodes, accumulate(counts))
        if node.op in ops
    ]
    return [model.nodes[min(candidates)[1]]] if candidates else []
