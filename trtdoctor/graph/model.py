"""A model as a GraphSurgeon graph whose nodes keep their source protos.

GraphSurgeon holds the links between nodes and tensors. Whatever is written out is copied from the protos,
because GraphSurgeon's own round trip changes some types and drops metadata.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

import onnx_graphsurgeon as gs
from onnx import ModelProto, NodeProto, TensorProto

from ..errors import DoctorError
from .loading import load_structure
from .protos import all_nodes, constant_tensor, reads

MAX_NODES = 1_000_000


class Node(gs.Node):  # type: ignore[misc]
    """`inputs` includes what If and Loop bodies capture, and `name` is unique even where the model's isn't."""

    def __init__(self, index: int, name: str, proto: NodeProto, tensor: Callable[[str], gs.Variable]) -> None:
        inputs, outputs = [tensor(n) for n in reads(proto)], [tensor(n) for n in proto.output if n]
        super().__init__(proto.op_type, name, inputs=inputs, outputs=outputs)
        self.index = index
        self.proto = proto

    @property
    def producers(self) -> list["Node"]:
        return [tensor.inputs[0] for tensor in self.inputs if tensor.inputs]

    @property
    def consumers(self) -> list["Node"]:
        return [node for tensor in self.outputs for node in tensor.outputs]

    @cached_property
    def kind(self) -> bytes:
        """The op and its attributes: what two nodes share if they do the same thing."""
        parts = [f"{self.proto.domain}.{self.op}{[bool(n) for n in (*self.proto.input, *self.proto.output)]}".encode()]
        return b"".join(parts + [attribute.SerializeToString() for attribute in self.proto.attribute])


class Model:
    def __init__(self, proto: ModelProto) -> None:
        self.proto = proto
        graph = proto.graph
        if len(graph.node) > MAX_NODES:
            raise DoctorError(f"The model has {len(graph.node):,} nodes; trtdoctor takes up to {MAX_NODES:,}.")
        self.tensors: dict[str, gs.Variable] = {}
        ordered, self.has_cycle = in_order(list(graph.node))
        uses = Counter(node.name for node in ordered)
        self.nodes = [
            Node(index, node.name if node.name and uses[node.name] == 1 else label(node, ""), node, self._tensor)
            for index, node in enumerate(ordered)
        ]
        self.by_name: dict[str, Node] = {node.name: node for node in self.nodes}
        self.constants: dict[str, TensorProto] = {tensor.name: tensor for tensor in graph.initializer}
        self.sparse = {sparse.values.name: sparse for sparse in graph.sparse_initializer}
        self.inputs = {v.name: v for v in graph.input if v.name not in self.constants and v.name not in self.sparse}
        self.outputs = {value.name: value for value in graph.output}
        for node in ordered:
            if (tensor := constant_tensor(node)) is not None and node.output:
                self.constants[node.output[0]] = tensor

    @staticmethod
    def load(path: str | Path) -> "Model":
        return Model(load_structure(path))

    def _tensor(self, name: str) -> gs.Variable:
        if name not in self.tensors:
            self.tensors[name] = gs.Variable(name)
        return self.tensors[name]

    def producer(self, name: str) -> Node | None:
        tensor = self.tensors.get(name)
        return tensor.inputs[0] if tensor is not None and tensor.inputs else None

    def consumers(self, name: str) -> list[Node]:
        return list(self.tensors[name].outputs) if name in self.tensors else []

    @cached_property
    def opsets(self) -> dict[str, int]:
        return {"" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in self.proto.opset_import}

    @cached_property
    def names(self) -> set[str]:
        """Every node and tensor name, in bodies too."""
        return {name for node in all_nodes(self.proto) for name in (node.name, *node.input, *node.output)} - {""}

    def reach(
        self, start: Iterable[int], step: Callable[[Node], Iterable[Node]], hops: float = float("inf")
    ) -> set[int]:
        """The nodes within `hops` steps of those at `start`, by index."""
        seen = set(start)
        frontier = list(seen)
        while frontier and hops > 0:
            frontier = list({near.index for index in frontier for near in step(self.nodes[index])} - seen)
            seen.update(frontier)
            hops -= 1
        return seen


def label(node: NodeProto, name: str | None = None) -> str:
    """A node's name, or what TensorRT calls a node that has none."""
    name = node.name if name is None else name
    return name or f"node_of_{next(filter(None, node.output), node.op_type)}"


def in_order(nodes: list[NodeProto]) -> tuple[list[NodeProto], bool]:
    """Sorts nodes topologically, moving as few as it can. Says too whether there is a cycle."""
    made_by = {name: index for index, node in reversed(list(enumerate(nodes))) for name in node.output if name}
    waits_for = [{made_by[name] for name in reads(node) if name in made_by} for node in nodes]
    if all(max(sources, default=-1) < index for index, sources in enumerate(waits_for)):
        return nodes, False
    users: list[list[int]] = [[] for _ in nodes]
    for index, sources in enumerate(waits_for):
        for source in sources:
            users[source].append(index)
    ready = [index for index, sources in enumerate(waits_for) if not sources]
    order = []
    while ready:
        index = heapq.heappop(ready)
        order.append(nodes[index])
        for user in users[index]:
            waits_for[user].remove(index)
            if not waits_for[user]:
                heapq.heappush(ready, user)
    return (order, False) if len(order) == len(nodes) else (nodes, True)
