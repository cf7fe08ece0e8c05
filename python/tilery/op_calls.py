"""A Python function for each row of the library's op table."""

import inspect
import json
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from . import _native
from .arrays import as_dtype
from .errors import error_here
from .integers import int_handle
from .op_table import LIST_RESULTS, RESULT_FIELDS, Row, op_table
from .tensor import Tensor, operand_handle, scalar_handle, tensor_handle, traced


def listed(convert: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda value: [convert(entry) for entry in (value if isinstance(value, list | tuple | range) else [value])]


def word(value: object) -> str:
    if not isinstance(value, str):
        raise error_here(f"a str is needed here, not a {type(value).__name__}")
    return value


CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "tensor": tensor_handle,
    "tensors": listed(tensor_handle),
    "scalar": scalar_handle,
    "operand": operand_handle,
    "extent": int_handle,
    "extents": listed(int_handle),
    "integer": int_handle,
    "integers": listed(int_handle),
    "counts": lambda value: tensor_handle(value) if isinstance(value, Tensor) else listed(int_handle)(value),
    "number": scalar_handle,
    "flag": scalar_handle,
    "word": word,
    "dtype": as_dtype,
}


def default_of(takes: str, fallback: str) -> object:
    if not fallback:
        return inspect.Parameter.empty
    value = json.loads(fallback)
    return _native.DType[value] if takes == "dtype" and value is not None else value


def make_op(row: Row) -> Callable[..., Any]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = [name for name, _, _ in row.parameters]
    defaults = [default_of(takes, fallback) for _, takes, fallback in row.parameters]
    conversions = [CONVERSIONS[takes] for _, takes, _ in row.parameters]
    parameters = [inspect.Parameter(name, kind, default=value) for name, value in zip(names, defaults, strict=True)]
    signature = inspect.Signature(parameters)
    named_tuple = namedtuple(row.name, RESULT_FIELDS[row.name]) if row.name in RESULT_FIELDS else None

    def op(*args: Any, **kwargs: Any) -> Any:
        values = [*args, *(kwargs.pop(names[i], defaults[i]) for i in range(len(args), len(names)))]
        if kwargs or len(args) > len(names):
            extra = f"a surplus argument {next(iter(kwargs))}" if kwargs else f"{len(args)} arguments"
            raise error_here(f"{row.name}{signature} got {extra}")
        handles = []
        for name, convert, value in zip(names, conversions, values, strict=True):
            if value is inspect.Parameter.empty:
                raise error_here(f"{row.name}{signature} needs the argument {name}")
            handles.append(None if value is None else convert(value))
        if row.name == "full" and isinstance(handles[1], _native.TensorHandle) and handles[1].rank() == 0:
            # A kernel's float argument is such a tensor.
            return Tensor(traced("expand", traced("cast", handles[1], handles[2], "trunc"), handles[0]))
        results = [Tensor(handle) for handle in _native.apply(row.name, handles)]
        if row.name in LIST_RESULTS:
            return results
        if len(results) > 1:
            return named_tuple(*results) if named_tuple else tuple(results)
        return results[0] if results else None

    op.__name__ = op.__qualname__ = row.name
    op.__module__, op.__doc__ = "tilery", row.summary
    op.__signature__ = signature  # type: ignore[attr-defined]
    return op


OPS: dict[str, Callable[..., Any]] = {row.name: make_op(row) for row in op_table(_native)}
