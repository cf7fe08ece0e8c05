"""A user's kernel as an op of PyTorch."""

import ast
import inspect
import typing
from typing import Any

import torch
from torch.fx import Node

import tilery as tl
from tilery._native import Role
from tilery.errors import error_here
from tilery.rewrite import definition_of

from .inference import inferred
from .nodes import leaves

SCHEMA_TYPES = {int: "SymInt", float: "float", bool: "bool", str: "str"}
registered: set[str] = set()


def is_custom(node: Node) -> bool:
    """One that mutates is the first argument of a wrapper."""
    return any(
        isinstance(op, torch._ops.OpOverload) and op.name() in registered for op in (node.target, *node.args[:1])
    )


def count_of_results(function: Any) -> int:
    """From its annotation, or else from the form of its `return`."""
    hints = inspect.get_annotations(function, eval_str=True)
    if "return" in hints:
        return 0 if hints["return"] is None else len(typing.get_args(hints["return"])) or 1
    if (definition := definition_of(inspect.unwrap(function))) is None:
        return 1
    last = definition.body[-1]
    value = last.value if isinstance(last, ast.Return) else None
    return 0 if value is None else len(value.elts) if isinstance(value, ast.Tuple) else 1


def schema_of(kernel: tl.Kernel, mutated: list[str], count: int) -> str:
    hints = inspect.get_annotations(kernel._function, eval_str=True)
    entries = []
    for position, (name, parameter) in enumerate(kernel.__signature__.parameters.items()):
        has_default = parameter.default is not parameter.empty
        kind = SCHEMA_TYPES.get(hints.get(name, type(parameter.default)), "Tensor")
        marks = f"(a{position}!)" * (name in mutated) + "?" * (parameter.default is None)
        entries.append(f"{kind}{marks} {name}" + f"={parameter.default!r}" * has_default)
    return f"({', '.join(entries)}) -> ({', '.join(['Tensor'] * count)})"


def packed(tensors: list[torch.Tensor]) -> Any:
    return None if not tensors else tensors[0] if len(tensors) == 1 else tuple(tensors)


def owned(results: Any) -> list[torch.Tensor]:
    """A kernel's results are in Tilery's memory, which PyTorch cannot resize."""
    return [tensor.clone() for tensor in leaves(results) if tensor is not None]


def custom_op(name: str, kernel: tl.Kernel) -> Any:
    """Registers the kernel as `torch.ops.NAMESPACE.NAME`, for a `name` of "NAMESPACE::NAME", and gives that op."""
    if not isinstance(kernel, tl.Kernel) or kernel._function is None:
        raise error_here(f"custom_op takes a function under tl.jit, not {kernel!r}")
    name = name if "::" in name else f"tilery_user::{name}"
    mutated = [parameter for parameter, spec in kernel._specs.items() if spec.role in (Role.output, Role.inout)]
    count = count_of_results(kernel._function)
    checked: set[object] = set()

    def examples(*args: Any, **kwargs: Any) -> list[torch.Tensor]:
        bound = kernel.__signature__.bind(*args, **kwargs)
        found = inferred(kernel._function, bound.arguments)
        if undeclared := sorted(found.written - set(mutated)):
            raise error_here(f"op {name} stores to {undeclared[0]}, which must then be a tl.output or a tl.inout")
        if len(found.results) != count:
            raise error_here(
                f"op {name} gives {len(found.results)} results, but was registered with {count}; "
                "annotate its function, as in -> tuple[tl.Tensor, tl.Tensor]"
            )
        return found.tensors()

    def run(*args: Any, **kwargs: Any) -> Any:
        if (pattern := tuple(arg for arg in args if isinstance(arg, bool | str | None))) not in checked:
            examples(*args, **kwargs)
            checked.add(pattern)
        return packed(owned(kernel(*args, **kwargs)))

    op = torch.library.custom_op(name, run, mutates_args=mutated, schema=schema_of(kernel, mutated, count))
    op.register_fake(lambda *args, **kwargs: packed(examples(*args, **kwargs)))
    registered.add(name)
    return op
