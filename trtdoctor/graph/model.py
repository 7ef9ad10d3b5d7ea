"""A model as a GraphSurgeon graph whose nodes keep their source protos.

GraphSurgeon holds the links between nodes and tensors. Whatever is written out is copied from the protos,
because GraphSurgeon's own round trip changes some types and drops metadata.
"""

import heapq
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path

import onnx_graphsurgeon as gs
from onnx import ModelProto, NodeProto, TensorProto
from onnx_graphsurgeon.util.misc import SynchronizedList

from ..errors import DoctorError
from .loading import load_structure
from .protos import all_nodes, constant_tensor, reads

MAX_NODES = 1_000_000


class _Links(SynchronizedList):  # type: ignore[misc]
    """GraphSurgeon's list of neighbours. Slots, here and below, halve the memory that a large graph takes."""

    __slots__ = ("field_name", "parent_obj")

    def __init__(self, owner: object, far_field: str) -> None:
        self.parent_obj, self.field_name = owner, far_field


class Tensor(gs.Variable):  # type: ignore[misc]
    """Types and shapes are in a Sizing, since they differ from one point of a profile to the next."""

    __slots__ = ("inputs", "name", "outputs")
    __setattr__ = object.__setattr__
    dtype = shape = None

    def __init__(self, name: str) -> None:
        self.name, self.inputs, self.outputs = name, _Links(self, "outputs"), _Links(self, "inputs")


class Node(gs.Node):  # type: ignore[misc]
    """`inputs` includes what If and Loop bodies capture, and `name` is unique even where the model's isn't."""

    __slots__ = ("_kind", "index", "inputs", "name", "op", "outputs", "proto")
    __setattr__ = object.__setattr__
    attrs = domain = None  # they are in `proto`

    def __init__(self, index: int, name: str, proto: NodeProto, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        self.index, self.name, self.op, self.proto, self._kind = index, name, sys.intern(proto.op_type), proto, b""
        self.inputs, self.outputs = _Links(self, "outputs"), _Links(self, "inputs")
        self.inputs.extend(inputs)
        self.outputs.extend(outputs)

    @property
    def producers(self) -> list["Node"]:
        return [tensor.inputs[0] for tensor in self.inputs if tensor.inputs]

    @property
    def consumers(self) -> list["Node"]:
        return [node for tensor in self.outputs for node in tensor.outputs]

    @property
    def kind(self) -> bytes:
        """The op and its attributes: what two nodes share if they do the same thing."""
        if not self._kind:
            proto = self.proto
            head = f"{proto.domain}.{self.op}{[bool(name) for name in (*proto.input, *proto.output)]}".encode()
            self._kind = _shared(b"".join([head, *(attribute.SerializeToString() for attribute in proto.attribute)]))
        return self._kind


@lru_cache(256)
def _shared(kind: bytes) -> bytes:
    """One object for equal kinds, since blocks repeat."""
    return kind


class _Graph:
    """A model's nodes in topological order, linked through its tensors."""

    def __init__(self, protos: list[NodeProto]) -> None:
        self.tensors: dict[str, Tensor] = {}
        ordered, self.has_cycle = in_order(protos)
        uses = Counter(proto.name for proto in ordered)
        self.nodes = [
            Node(
                index,
                proto.name if proto.name and uses[proto.name] == 1 else label(proto, ""),
                proto,
                [self._tensor(name) for name in reads(proto)],
                [self._tensor(name) for name in proto.output if name],
            )
            for index, proto in enumerate(ordered)
        ]

    def _tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            self.tensors[name] = Tensor(name)
        return self.tensors[name]


class Model:
    """The nodes are linked when first asked for. Most probes are only written out and built."""

    def __init__(self, proto: ModelProto) -> None:
        self.proto = proto
        graph = proto.graph
        self.node_count = len(graph.node)
        if self.node_count > MAX_NODES:
            raise DoctorError(f"The model has {self.node_count:,} nodes; trtdoctor takes up to {MAX_NODES:,}.")
        self.sparse = {sparse.values.name: sparse for sparse in graph.sparse_initializer}
        given = {tensor.name for tensor in graph.initializer} | self.sparse.keys()
        self.inputs = {value.name: value for value in graph.input if value.name not in given}
        self.outputs = {value.name: value for value in graph.output}

    @staticmethod
    def load(path: str | Path) -> "Model":
        return Model(load_structure(path))

    @cached_property
    def _graph(self) -> _Graph:
        return _Graph(list(self.proto.graph.node))

    @property
    def nodes(self) -> list[Node]:
        return self._graph.nodes

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self._graph.tensors

    @property
    def has_cycle(self) -> bool:
        return self._graph.has_cycle

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def constants(self) -> dict[str, TensorProto]:
        constants = {tensor.name: tensor for tensor in self.proto.graph.initializer}
        for node in self.proto.graph.node:
            if (tensor := constant_tensor(node)) is not None and node.output:
                constants[node.output[0]] = tensor
        return constants

    def producer(self, name: str) -> Node | None:
        tensor = self.tensors.get(name)
        return tensor.inputs[0] if tensor is not None and tensor.inputs else None

    def consumers(self, name: str) -> list[Node]:
        return list(self.tensors[name].outputs) if name in self.tensors else []

    @cached_property
    def opsets(self) -> dict[str, int]:
        return {"" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in self.proto.opset_import}

    def __contains__(self, name: object) -> bool:
        """Whether any node or tensor has this name, in bodies too."""
        return name in self.tensors or name in self.by_name or name in self._other_names

    @cached_property
    def _other_names(self) -> set[str]:
        names = (name for node in all_nodes(self.proto) for name in (node.name, *node.input, *node.output))
        return {name for name in names if name and name not in self.tensors and name not in self.by_name}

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
