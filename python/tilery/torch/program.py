"""Divides an ATen graph between Tilery's kernels and PyTorch.

Nodes join a segment until PyTorch needs one of its results. A view belongs to neither side: each takes it anew from its
base. So no view is ever copied out of a kernel, and results alias what they would in eager mode. PyTorch allocates what
a kernel gives, with the strides that the graph assumed.
"""

import itertools
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch._C._dynamo.guards import _empty_strided_cpu
from torch.fx import Graph, GraphModule, Node

from .nodes import example_of, is_dense, is_number, is_part, is_view, is_write_back, tensor_inputs
from .segment import Segment
from .settings import Settings
from .sizes import SYMBOLIC, as_function, expression_of
from .table import aten

kernel_numbers = itertools.count()


class Program:
    """`graph` has what PyTorch runs, and calls the kernels."""

    def __init__(self, module: GraphModule, faults: dict[Node, str], weights: set[Node], settings: Settings) -> None:
        self.faults, self.weights, self.settings = faults, weights, settings
        self.graph = Graph()
        self.outer: dict[Node, Any] = {}  # What stands for a node of the module in `graph`.
        self.numbers: dict[sympy.Expr, Any] = {}  # The same for symbols, and formulas of them.
        self.segment: dict[Node, None] = {}  # The one that is open, in order.
        placeholders = module.graph.find_nodes(op="placeholder")
        for node in placeholders:
            self.outer[node] = self.graph.node_copy(node)
        for node in sorted(placeholders, key=lambda node: not is_number(node)):
            self.learn_symbols(node)
        for node in module.graph.nodes:
            self.add(node)
        self.run: Callable[..., Any] = GraphModule(module, self.graph).forward

    def is_tilerys(self, node: Node) -> bool:
        op = node.args[0] if is_part(node) else node
        return op.op == "call_function" and op not in self.faults

    def floats(self, node: Node) -> bool:
        """Whether it is made wherever it is needed."""
        if is_number(node):
            return node not in self.outer and expression_of(example_of(node)).free_symbols <= self.numbers.keys()
        return (is_view(node) or node.target is aten.scalar_tensor.default) and self.is_tilerys(node)

    def add(self, node: Node) -> None:
        if node in self.outer or self.floats(node):
            return
        if self.is_tilerys(node):
            self.segment[node] = None
            return
        is_mutation = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
        if node.op == "output" or is_mutation or any(map(self.awaits_segment, node.all_input_nodes)):
            self.close_segment()
        self.outer[node] = self.graph.node_copy(node, self.in_pytorch)
        self.learn_symbols(node)

    def awaits_segment(self, node: Node) -> bool:
        if self.floats(node):
            return is_view(node) and self.awaits_segment(node.args[0])
        return node in self.segment

    def in_pytorch(self, node: Node) -> Any:
        if node not in self.outer:
            is_formula = is_number(node)
            made = self.number(example_of(node)) if is_formula else self.graph.node_copy(node, self.in_pytorch)
            self.outer[node] = made
        return self.outer[node]

    def number(self, value: Any) -> Any:
        if not isinstance(value, (*SYMBOLIC, sympy.Basic)):
            return value
        if (expression := expression_of(value)) not in self.numbers:
            symbols = sorted(expression.free_symbols, key=str)
            function, args = as_function(expression, symbols), tuple(self.numbers[symbol] for symbol in symbols)
            self.numbers[expression] = self.graph.call_function(function, args) if symbols else function()
        return self.numbers[expression]

    def learn_symbols(self, node: Node) -> None:
        def is_new(number: object) -> bool:
            symbol = expression_of(number) if isinstance(number, SYMBOLIC) else None
            return isinstance(symbol, sympy.Symbol) and symbol not in self.numbers

        example, made = example_of(node), self.outer[node]
        if is_new(example):
            self.numbers[expression_of(example)] = made
        elif isinstance(example, torch.Tensor) and example.layout == torch.strided:
            for method, dim in itertools.product(("size", "stride"), range(example.ndim)):
                if is_new(number := getattr(example, method)(dim)):
                    self.numbers[expression_of(number)] = self.graph.call_method(method, (made, dim))

    def is_needed_outside(self, node: Node) -> bool:
        users = (
            user for user in node.users if user not in self.segment and not (is_number(user) and self.floats(user))
        )
        return any(self.is_needed_outside(user) if self.floats(user) else True for user in users)

    def close_segment(self) -> None:
        if not self.segment:
            return
        nodes: dict[Node, None] = {}
        inputs: dict[Node, None] = {}

        def take(node: Node) -> None:
            if node not in self.segment and not self.floats(node):
                inputs[node] = None
            elif node not in nodes:
                for source in tensor_inputs(node):
                    take(source)
                nodes[node] = None

        for node in self.segment:
            take(node)
        outputs = [node for node in self.segment if not is_write_back(node) and self.is_needed_outside(node)]
        name = f"torch{next(kernel_numbers)}"
        segment = Segment(name, list(nodes), list(inputs), outputs, self.weights, self.settings)
        self.outer |= {node: self.allocation(example_of(node)) for node in outputs}
        self.outer |= {node: self.outer[node.args[0]] for node in self.segment if is_write_back(node)}
        tensors = [self.outer[node] for node in (*inputs, *outputs)]
        self.graph.call_function(segment.run, (*tensors, *map(self.number, segment.atoms)))
        self.segment = {}

    def allocation(self, like: torch.Tensor) -> Node:
        shape = tuple(map(self.number, like.shape))
        if not is_dense(like):  # The trial has made sure that nothing depends on its strides.
            return self.graph.call_function(torch.empty, (shape,), {"dtype": like.dtype, "device": "cpu"})
        return self.graph.call_function(_empty_strided_cpu, (shape, tuple(map(self.number, like.stride())), like.dtype))
