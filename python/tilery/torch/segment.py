"""A run of nodes as one kernel."""

import functools
import inspect
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import sympy
import torch
from torch.fx import Node

import tilery as tl
from tilery import Tensor
from tilery.signature import Dim

from .nodes import example_of, is_write_back, leaves
from .settings import Settings
from .sizes import SYMBOLIC, Sizes, atoms_in, expression_of, is_atom
from .table import surely
from .values import PARTS, Values, at_line_of

transcript: ContextVar[list[str] | None] = ContextVar("transcript", default=None)
"""While `explain` runs a model, its text."""


def expressions_in(nodes: Iterable[Node]) -> Iterator[sympy.Expr]:
    for node in nodes:
        examples = [example_of(each) for each in (node, *node.all_input_nodes)]
        for leaf in leaves(examples):
            numbers = leaf.shape if isinstance(leaf, torch.Tensor) else [leaf]
            yield from (number.node.expr for number in numbers if isinstance(number, SYMBOLIC))
        if PARTS in node.meta:
            yield from expressions_in(node.meta[PARTS].nodes)


def extents_of(node: Node) -> list[sympy.Expr]:
    return [expression_of(extent) for extent in example_of(node).shape]


def dims_of(node: Node) -> list[Dim]:
    return [str(extent) if extent.free_symbols else int(extent) for extent in extents_of(node)]


def with_shape(window: Tensor, shape: tuple[Any, ...]) -> Tensor:
    """An argument's extent is a symbol of its own, even where PyTorch knows it as a formula of others."""
    if all(surely(own == known) for own, known in zip(window.valid_shape, shape, strict=True)):
        return window
    return tl.view(window, shape, [0] * len(shape), shape)


class Segment:
    """`run` takes the `inputs`, the memory for the `outputs`, and the values of the `atoms`."""

    def __init__(
        self,
        name: str,
        nodes: list[Node],
        inputs: list[Node],
        outputs: list[Node],
        weights: set[Node],
        settings: Settings,
    ) -> None:
        self.name, self.nodes, self.inputs, self.outputs = name, nodes, inputs, outputs
        self.weights, self.settings = weights, settings
        self.written = {node.args[0]: node.args[1] for node in nodes if is_write_back(node)}
        extents = {extent for node in inputs + outputs for extent in extents_of(node)}
        atoms = {atom for expression in expressions_in(nodes) for atom in atoms_in(expression)}
        self.atoms = sorted(atoms - extents, key=str)
        self.kernel: tl.Kernel | None = None
        self.threads = 0

    def run(self, *args: Any) -> None:
        if self.kernel is None:
            self.kernel = self.make_kernel(args)
        if self.threads != torch.get_num_threads():
            self.threads = torch.get_num_threads()
            self.kernel.set_option("cores", self.settings.options.get("cores", self.threads))
        if (lines := transcript.get()) is not None:
            lines.append(self.kernel.explain(*args))
        self.kernel(*args)

    def make_kernel(self, args: tuple[Any, ...]) -> tl.Kernel:
        specs = {node.name: tl.output(*dims_of(node)) for node in self.outputs}
        for node, tensor in zip(self.inputs, args, strict=False):
            # An inference tensor has no version, which would show that it was written to.
            is_constant = node in self.weights and not tensor.is_inference()
            role = tl.inout if node in self.written else tl.constant if is_constant else tl.input
            specs[node.name] = role(*dims_of(node))
        names = [node.name for node in self.inputs + self.outputs] + [f"_atom{i}" for i in range(len(self.atoms))]
        signature = inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names])
        kernel = tl.Kernel(self.name, signature, specs, self.trace)
        for name, value in self.settings.options.items():
            kernel.set_option(name, value)
        return kernel

    def trace(self, *args: Any) -> None:
        parameters = dict(zip(self.inputs + self.outputs, args, strict=False))
        atoms = dict(zip(self.atoms, args[len(parameters) :], strict=True))
        for node, tensor in parameters.items():
            pairs = zip(extents_of(node), tensor.valid_shape, strict=True)
            atoms |= {extent: value for extent, value in pairs if is_atom(extent)}
        sizes = Sizes(atoms.__getitem__)
        windows = {node: with_shape(tensor, sizes.shape(example_of(node))) for node, tensor in parameters.items()}
        given = {node: tl.clone(windows[node]) if node in self.written else windows[node] for node in self.inputs}
        values = Values(sizes, given)

        targets: dict[Node, list[Tensor]] = {node: [windows[node]] for node in self.outputs}
        for target, source in self.written.items():
            targets.setdefault(source, []).append(windows[target])
        # Each is stored as soon as it is made, so that it can be made in its place.
        for node in self.nodes + self.inputs:
            value = None if is_write_back(node) else values[node]
            for target in targets.get(node, ()):
                at_line_of(node, functools.partial(target.__setitem__, ..., value))
