"""The op library as ops of PyTorch, made from the op table. They run eagerly, and join a graph that Tilery compiles."""

import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import torch

import tilery as tl
from tilery import _native
from tilery.op_table import LIST_RESULTS, RESULT_FIELDS, Row, op_table

from .custom import owned, packed
from .inference import inferred
from .table import lowers

NAMES = """
    ffn attention multihead_matmul rope moe_gating_top_k moe_init_routing grouped_matmul dequant_swiglu_quant
    moe_finalize_routing quantize dequantize quantized_matmul
""".split()
SCHEMA_TYPES = {
    "tensor": "Tensor",
    "tensors": "Tensor[]",
    "counts": "Tensor",
    "operand": "float",
    "number": "float",
    "extent": "SymInt",
    "integer": "int",
    "flag": "bool",
    "word": "str",
    "dtype": "ScalarType",
}


def schema_of(row: Row) -> str:
    """Every default is None here, and stands for Tilery's."""
    entries = [
        f"{SCHEMA_TYPES[takes]}{'?' * bool(default)} {name}{'=None' * bool(default)}"
        for name, takes, default in row.parameters
    ]
    count = len(RESULT_FIELDS.get(row.name, "result").split())
    results = "Tensor[]" if row.name in LIST_RESULTS else f"({', '.join(['Tensor'] * count)})"
    return f"({', '.join(entries)}) -> {results}"


@functools.lru_cache(maxsize=256)
def eager_kernel(op: str, names: tuple[str, ...], constants: tuple[tuple[str, Any], ...], cores: int) -> tl.Kernel:
    def body(tensors: list[Any]) -> Any:
        return getattr(tl, op)(**dict(zip(names, tensors, strict=True)), **dict(constants))

    body.__name__ = op
    kernel = tl.jit(body)
    kernel.set_option("cores", cores)
    return kernel


def register(row: Row) -> Any:
    function = getattr(tl, row.name)
    pack = list if row.name in LIST_RESULTS else packed

    def named(args: tuple[Any, ...]) -> dict[str, Any]:
        return {name: value for (name, _, _), value in zip(row.parameters, args, strict=False) if value is not None}

    def run(*args: Any) -> Any:
        given = named(args)
        tensors = {name: value for name, value in given.items() if isinstance(value, torch.Tensor | list)}
        constants = tuple(item for item in given.items() if item[0] not in tensors)
        kernel = eager_kernel(row.name, tuple(tensors), constants, torch.get_num_threads())
        return pack(owned(kernel(list(tensors.values()))))

    op = torch.library.custom_op(f"tilery::{row.name}", run, mutates_args=(), schema=schema_of(row))
    op.register_fake(lambda *args: pack(inferred(function, named(args)).tensors()))
    lowers(getattr(torch.ops.tilery, row.name))(lambda *args: function(**named(args)))
    return getattr(torch.ops.tilery, row.name).default


def as_schema_takes(value: Any, takes: str | None) -> Any:
    if takes == "counts" and isinstance(value, list | tuple):
        return torch.tensor(value, dtype=torch.int64)
    return [value] if takes == "tensors" and isinstance(value, torch.Tensor) else value


def make_function(row: Row) -> Callable[..., Any]:
    op, kinds = register(row), {name: takes for name, takes, _ in row.parameters}
    in_order = tuple(kinds.values())
    fields = namedtuple(row.name, RESULT_FIELDS[row.name]) if row.name in RESULT_FIELDS else None

    def function(*args: Any, **kwargs: Any) -> Any:
        results = op(
            *map(as_schema_takes, args, in_order),
            *args[len(in_order) :],
            **{name: as_schema_takes(value, kinds.get(name)) for name, value in kwargs.items()},
        )
        return results if fields is None else fields(*results)

    function.__name__ = function.__qualname__ = row.name
    function.__doc__ = row.summary
    return function


FUNCTIONS = {row.name: make_function(row) for row in op_table(_native) if row.name in NAMES}
