"""PyTorch's symbolic numbers as Tilery's.

A kernel works out sums, products and quotients of integers itself, and so knows which extents are equal. Any other part
of an expression is an *atom*, which the kernel is given: a symbol, or something like `int(s0 * 1.5)`.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions
from torch.utils._sympy.printers import PythonPrinter

import tilery as tl

from .table import Unsupported

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
OPERATIONS: dict[type, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Pow: operator.pow,
    sympy.Max: tl.max,
    sympy.Min: tl.min,
    functions.Max: tl.max,
    functions.Min: tl.min,
    functions.FloorDiv: operator.floordiv,
    functions.CleanDiv: operator.floordiv,
    functions.Mod: operator.mod,
    functions.PythonMod: operator.mod,
}


def expression_of(number: Any) -> sympy.Expr:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def is_atom(expression: sympy.Expr) -> bool:
    is_worked_out = type(expression) in OPERATIONS and all(part.is_integer for part in (expression, *expression.args))
    return bool(expression.free_symbols) and not is_worked_out


def atoms_in(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    if is_atom(expression):
        yield expression
    elif expression.free_symbols:
        for part in expression.args:
            yield from atoms_in(part)


def is_one(extent: Any) -> bool:
    """Tilery stretches only a static extent of 1. The comparison leaves a guard, which holds the graph to that."""
    return isinstance(extent, torch.SymInt) and extent.node.hint == 1 and bool(extent == 1)


def as_function(expression: sympy.Expr, symbols: list[sympy.Symbol]) -> Callable[..., Any]:
    """It computes the expression from the values of the symbols, in Python."""
    names = ", ".join(map(str, symbols))
    scope: dict[str, Any] = {"__name__": __name__, "math": math, "torch": torch}
    exec(f"def size({names}): return {PythonPrinter().doprint(expression)}", scope)
    return scope["size"]


class Sizes:
    def __init__(self, atom: Callable[[sympy.Expr], Any]) -> None:
        self.atom = functools.cache(atom)

    def number(self, value: Any) -> Any:
        """A Python number if it is constant, and otherwise an `Int`, or a tensor for a float."""
        if not isinstance(value, SYMBOLIC):
            return value
        if isinstance(value, torch.SymBool):
            raise Unsupported("it takes a truth value that depends on sizes")
        return self.evaluate(value.node.expr)

    def shape(self, tensor: torch.Tensor) -> tuple[Any, ...]:
        return tuple(1 if is_one(extent) else self.number(extent) for extent in tensor.shape)

    def evaluate(self, expression: sympy.Expr) -> Any:
        if not expression.free_symbols:
            return int(expression) if expression.is_integer else float(expression)
        if is_atom(expression):
            return self.atom(expression)
        return functools.reduce(OPERATIONS[type(expression)], map(self.evaluate, expression.args))
