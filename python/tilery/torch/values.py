"""Traces the nodes of an FX graph as Tilery's ops."""

from collections.abc import Callable
from contextlib import nullcontext
from types import FunctionType
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

import tilery as tl
from tilery import Tensor

from . import lowerings  # noqa: F401
from .nodes import example_of, is_number, is_part, leaves, line_of, tensor_inputs
from .sizes import Sizes
from .table import Result, Unsupported, converted, lowering_of, surely

PARTS = "tilery_parts"
"""In the `meta` of a node that is decomposed, the graph that stands for it."""
SCOPE = "tilery_super_kernel"
"""In the annotations of a node, the name of its super kernel."""
SHOWN_BY_RESULT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


def at_line_of(node: Node, action: Callable[[], Any]) -> Any:
    """Calls from a frame that claims to be the model's, so that errors, plans and profiles name that line."""
    if (line := line_of(node)) is None:
        return action()
    code = (lambda call: call()).__code__.replace(co_filename=line[0], co_firstlineno=line[1])
    return FunctionType(code, {})(action)


class Values:
    """The value of each node. One that is not known yet is lowered when it is asked for."""

    def __init__(self, sizes: Sizes, known: dict[Node, Any]) -> None:
        self.sizes, self.known = sizes, known

    def __getitem__(self, node: Node) -> Any:
        if node not in self.known:
            self.known[node] = self.sizes.number(example_of(node)) if is_number(node) else self.lowered(node)
        return self.known[node]

    def resolved(self, arguments: Any) -> Any:
        return map_arg(arguments, self.__getitem__)

    def lowered(self, node: Node) -> Any:
        args, kwargs = self.resolved((node.args, node.kwargs))
        if is_part(node):
            return args[0][args[1]]
        scope = node.meta.get("custom", {}).get(SCOPE)
        with nullcontext() if scope is None else tl.super_kernel(scope):
            return at_line_of(node, lambda: self.conformed(self.applied(node, args, kwargs), example_of(node)))

    def applied(self, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if PARTS in node.meta:
            return self.traced(node.meta[PARTS], [self[source] for source in tensor_inputs(node)])
        if (lowering := lowering_of(node.target)) is None:
            raise Unsupported("Tilery has no such op")
        kwargs = {name: value for name, value in kwargs.items() if name not in SHOWN_BY_RESULT}
        if lowering.wants_result:
            first = next(leaves(example_of(node)))
            kwargs["result"] = Result(self.sizes.shape(first), tl.as_dtype(first.dtype))
        return lowering.function(*args, **kwargs)

    def traced(self, graph: Graph, inputs: list[Tensor]) -> Any:
        inner = Values(self.sizes, dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True)))
        *nodes, output = graph.nodes
        for node in nodes:
            inner[node]
        return inner.resolved(output.args[0])

    def conformed(self, value: Any, example: Any) -> Any:
        """With the dtype and the static extents that PyTorch expects."""
        if value is None or example is None:
            return None
        if not isinstance(example, torch.Tensor):
            return [self.conformed(*pair) for pair in zip(value, example, strict=True)]
        shape, extents = self.sizes.shape(example), value.valid_shape
        if not shape and extents and all(surely(extent == 1) for extent in extents):
            value, extents = tl.reshape(value, []), ()
        if len(extents) != len(shape) or any(surely(got != wanted) for got, wanted in zip(extents, shape, strict=True)):
            raise Unsupported(f"Tilery would give {value}, and PyTorch the shape {list(example.shape)}")
        for dim, (got, wanted) in enumerate(zip(extents, shape, strict=True)):
            if isinstance(wanted, int) and not surely(got == wanted):
                tl.require(got == wanted, "an extent is {}, where PyTorch expects {}", got, wanted)
                value = tl.narrow(value, dim, 0, wanted)
        return converted(value, tl.as_dtype(example.dtype))
