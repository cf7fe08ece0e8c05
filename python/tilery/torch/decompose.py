"""Spells an op that has no lowering in simpler ones, with PyTorch's decompositions.

AOTAutograd could apply them, but only to every op of a kind. Here an op whose parts Tilery cannot run stays whole, for
PyTorch's own kernel, and results keep the strides that eager mode gives them.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm as order_in_memory
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate, map_arg
from torch.utils._python_dispatch import TorchDispatchMode

from .nodes import example_of, is_view, tensor_inputs, tensors_of
from .sizes import SYMBOLIC
from .table import Unsupported, aten


def strided_places(
    x: torch.Tensor, size: Sequence[int], stride: Sequence[int], offset: int | None
) -> tuple[list[int], torch.Tensor]:
    """The order of the dims of `x` in memory, and the place in that memory of each element of the strided view."""
    order, _ = order_in_memory(x)
    first = 0 if offset is None else offset - x.storage_offset()
    last = first + sum((extent - 1) * step for extent, step in zip(size, stride, strict=True))
    if not x.permute(order).is_contiguous() or first < 0 or last >= x.numel():
        raise Unsupported("it reaches memory outside its tensor")
    places = x.new_full([], first, dtype=torch.int64)
    for extent, step in zip(size, stride, strict=True):
        places = places.unsqueeze(-1) + torch.arange(extent, device=x.device) * step
    return order, places


def as_strided(x: torch.Tensor, size: Sequence[int], stride: Sequence[int], offset: int | None = None) -> torch.Tensor:
    order, places = strided_places(x, size, stride, offset)
    return x.permute(order).flatten().index_select(0, places.flatten()).view(size)


def as_strided_scatter(
    x: torch.Tensor, src: torch.Tensor, size: Sequence[int], stride: Sequence[int], offset: int | None = None
) -> torch.Tensor:
    order, places = strided_places(x, size, stride, offset)
    memory = x.permute(order)
    updated = memory.flatten().index_copy(0, places.flatten(), src.flatten()).view(memory.shape)
    return updated.permute([order.index(dim) for dim in range(x.ndim)])


OWN: dict[object, Callable[..., Any]] = {
    aten.as_strided.default: as_strided,
    aten.as_strided_scatter.default: as_strided_scatter,
}


def decomposition_of(op: Any) -> Callable[..., Any] | None:
    if torch.Tag.nondeterministic_seeded in op.tags:  # Only the op itself draws the same numbers.
        return None
    composite = op.decompose if op._can_decompose() else None
    return OWN.get(op) or decomposition_table.get(op) or getattr(op, "impl_aten", composite)


def without_mutation(op: Any, args: Sequence[Any]) -> Any:
    """`add` for `add_`, and so on, if nothing else can see the tensor that it would change."""
    if torch.Tag.inplace not in op.tags or torch.Tag.inplace_view in op.tags:
        return op
    target = args[0]
    if target.op == "placeholder" or is_view(target) or any(map(is_view, target.users)):
        return op
    return getattr(getattr(aten, op._opname.removesuffix("_"), None), op._overloadname, op)


class Recorder(TorchDispatchMode):
    """Notes the ops that run on fake tensors as a graph."""

    def __init__(self, inputs: list[torch.Tensor]) -> None:
        super().__init__()
        self.graph = Graph()
        self.nodes: dict[int, Node] = {}
        for position, tensor in enumerate(inputs):
            self.note(self.graph.placeholder(f"input{position}"), tensor)

    def note(self, node: Node, value: Any) -> None:
        node.meta["val"] = value
        if isinstance(value, torch.Tensor):
            self.nodes[id(value)] = node
        for position, part in enumerate(value if isinstance(value, list | tuple) else ()):
            self.note(self.graph.call_function(operator.getitem, (node, position)), part)

    def as_nodes(self, arguments: Any) -> Any:
        return map_aggregate(arguments, self.as_node)

    def as_node(self, leaf: Any) -> Any:
        if isinstance(leaf, SYMBOLIC):  # It is read from its example, like any number.
            self.note(node := self.graph.create_node("get_attr", "number"), leaf)
            return node
        return self.nodes[id(leaf)] if isinstance(leaf, torch.Tensor) else leaf

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        value = op(*args, **(kwargs or {}))
        if op.namespace != "prim":  # Those ask for a tensor's device and the like.
            args, kwargs = self.as_nodes(args), self.as_nodes(kwargs or {})
            self.note(self.graph.call_function(without_mutation(op, args), args, kwargs), value)
        return value


def has_floats(nodes: Iterable[Node]) -> bool:
    return any(tensor.is_floating_point() for node in nodes for tensor in tensors_of(node))


def parts_of(node: Node) -> Graph | None:
    """A graph that takes the node's tensors and gives its results."""
    if (decomposition := decomposition_of(node.target)) is None:
        return None
    args, kwargs = map_arg((node.args, node.kwargs), example_of)
    recorder = Recorder([example_of(source) for source in tensor_inputs(node)])
    fake_mode = detect_fake_mode(tensors_of(node))
    with ExitStack() as stack:
        for context in fake_mode, enable_python_dispatcher(), torch.no_grad(), torch._C._DisableAutocast(), recorder:
            stack.enter_context(context)
        if fake_mode.shape_env is not None:
            stack.enter_context(fake_mode.shape_env.ignore_fresh_unbacked_symbols())
        try:
            results = decomposition(*args, **kwargs)
            recorder.graph.output(recorder.as_nodes(results))
        except Exception:  # Each has its own way to refuse, as when it needs the values of a tensor.
            return None
    if results is NotImplemented or (has_floats(recorder.graph.nodes) and not has_floats([node])):
        return None  # By way of floats, integers would be rounded otherwise than in PyTorch's kernel.
    return recorder.graph
