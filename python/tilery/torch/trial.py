"""Finds out which nodes Tilery can run, by tracing each on stand-ins for its inputs."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import sympy
import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node

import tilery as tl
from tilery.arrays import known_dtype

from .decompose import parts_of
from .nodes import (
    base_of,
    example_of,
    is_dense,
    is_number,
    is_part,
    is_view,
    is_write_back,
    leaves,
    tensor_inputs,
    tensors_of,
)
from .sizes import Sizes
from .table import Unsupported, aten
from .values import PARTS, Values

Outcome = TypeVar("Outcome")
DEEPEST = 6
"""Of decompositions within decompositions. Some lead back to the op that they stand for."""


class Traced(Exception):
    """Ends a trace before anything is compiled."""


def in_trace(action: Callable[[], Outcome]) -> Outcome:
    def body() -> None:
        raise Traced(action())

    try:
        tl.Kernel("trial", inspect.Signature(), {}, body).compile()
    except Traced as traced:
        return traced.args[0]
    raise AssertionError("the trial was not traced")


def unknown_number(atom: sympy.Expr) -> Any:
    return tl.max(tl.empty([], tl.i64).item(), 0) if atom.is_integer else tl.empty([])


def stand_in(tensor: torch.Tensor, sizes: Sizes) -> tl.Tensor:
    return tl.empty(sizes.shape(tensor), tensor.dtype)


def require_plain(node: Node) -> None:
    if not isinstance(node.target, OpOverload):
        raise Unsupported("it is no ATen op")
    if node.target._schema.is_mutable and not is_write_back(node):
        raise Unsupported("it works in place")
    if node.kwargs.get("pin_memory") or any(isinstance(leaf, complex) for leaf in leaves((node.args, node.kwargs))):
        raise Unsupported("it takes a complex number, or pins memory")
    if node.meta.get("unbacked_bindings"):
        raise Unsupported("the shape or the value of its result depends on data")
    for tensor in tensors_of(node):
        if known_dtype(tensor.dtype) is None:
            raise Unsupported(f"Tilery has no {tensor.dtype}")
        if tensor.device.type != "cpu":
            raise Unsupported(f"a tensor is on {tensor.device}")
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg():
            raise Unsupported("a tensor is sparse, nested or lazily negated")


def trace_alone(node: Node, sizes: Sizes) -> None:
    values = Values(sizes, {source: stand_in(example_of(source), sizes) for source in tensor_inputs(node)})
    values[node]
    if any(is_part(user) and user.users and values[user] is None for user in node.users):
        raise Unsupported("Tilery does not give all the results that are used")


def fault_of(node: Node, sizes: Sizes, depth: int = 0) -> str | None:
    """Why Tilery cannot run the node. If it can by a decomposition, that is noted in the node."""
    try:
        require_plain(node)
    except Unsupported as refusal:
        return str(refusal)
    if is_write_back(node):
        return "it works in place" if depth else None
    if (fault := refusal_of(node, sizes)) is None or depth == DEEPEST or (parts := parts_of(node)) is None:
        return fault
    calls = (part for part in parts.nodes if part.op == "call_function" and not is_part(part))
    if any(fault_of(part, sizes, depth + 1) for part in calls):
        return fault
    node.meta[PARTS] = parts
    return refusal_of(node, sizes) and fault


def refusal_of(node: Node, sizes: Sizes) -> str | None:
    if is_number(node):
        return "its result is a number"
    try:
        trace_alone(node, sizes)
    except Unsupported as refusal:
        return str(refusal)
    except tl.Error as error:
        return error.cause
    return None


def shows_strides(node: Node) -> bool:
    """Whether the tensor or a view of it is returned, or is read by its place in memory."""
    by_address = (aten.as_strided.default, aten.as_strided_scatter.default, aten.as_strided_copy.default)
    return any(u.op == "output" or u.target in by_address or (is_view(u) and shows_strides(u)) for u in node.users)


def fault_of_memory(node: Node, written: set[Node]) -> str | None:
    """Kernels see values, and not where in a storage they lie."""
    if node.target in (aten.as_strided.default, aten.as_strided_copy.default) and len(node.args) > 3:
        base = base_of(node.args[0])
        if base.op == "placeholder" and base not in written:  # Nothing guards where in its storage it starts.
            return "it addresses the storage of an input"
    example = example_of(node)
    if isinstance(example, torch.Tensor) and not is_view(node) and not is_write_back(node):
        if shows_strides(node) and not is_dense(example):
            return "its result has gaps or overlaps"
    return None


def faults_of(graph: Graph) -> dict[Node, str]:
    """The ops that are left to PyTorch, each with the reason."""
    calls = [node for node in graph.nodes if node.op == "call_function" and not is_part(node)]
    written = {node.args[0] for node in calls if is_write_back(node)}

    def find() -> dict[Node, str]:
        sizes = Sizes(unknown_number)
        return {node: fault for node in calls if (fault := fault_of(node, sizes) or fault_of_memory(node, written))}

    faults = in_trace(find)
    viewed = {base_of(node) for node in faults if is_view(node)}
    for node in filter(is_write_back, calls):
        if node.args[0] in viewed:  # A kernel's output may not overlap its other arguments.
            faults[node] = "PyTorch has taken a view of the tensor"
    return faults
