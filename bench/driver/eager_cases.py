"""Everyday ops on awkward layouts and dtypes, each in eager PyTorch and as the ops of a program file."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from results import Json
from torch.nn import functional


@dataclass(frozen=True)
class Case:
    eager: Callable[..., torch.Tensor]
    make_inputs: Callable[[], dict[str, torch.Tensor]]
    ops: list[Json]
    """They end in `y`."""


def op(name: str, *results: str | None, **args: object) -> Json:
    return {"op": name, "args": args, "out": list(results)}


def image(*shape: int) -> torch.Tensor:
    return torch.randn(shape).to(memory_format=torch.channels_last)


def integers(stop: int, *shape: int, dtype: torch.dtype = torch.int64) -> torch.Tensor:
    return torch.randint(stop, shape, dtype=dtype)


def group_norm(shape: list[int], groups: int) -> list[Json]:
    batch, channels, *plane = shape
    return [
        op("reshape", "groups", x="%x", shape=[batch, groups, channels // groups, *plane]),
        op("mean", "mean", x="%groups", dim=[2, 3, 4], keepdim=True),
        op("sub", "centred", a="%groups", b="%mean"),
        op("mul", "squares", a="%centred", b="%centred"),
        op("mean", "variance", x="%squares", dim=[2, 3, 4], keepdim=True),
        op("add", "floored", a="%variance", b=1e-5),
        op("rsqrt", "scale", x="%floored"),
        op("mul", "normed", a="%centred", b="%scale"),
        op("reshape", "y", x="%normed", shape=shape),
    ]


PLANE_MEANS = [op("mean", "y", x="%x", dim=[2, 3])]
ROWS = [f"row{number}" for number in range(32)]

CASES = {
    "scale_channels_last": Case(
        lambda x, scale, shift: x * scale + shift,
        lambda: {"x": image(4, 128, 56, 56), "scale": torch.randn(128, 1, 1), "shift": torch.randn(128, 1, 1)},
        [op("mul", "scaled", a="%x", b="%scale"), op("add", "y", a="%scaled", b="%shift")],
    ),
    "mean_channels_last": Case(lambda x: x.mean((2, 3)), lambda: {"x": image(8, 256, 28, 28)}, PLANE_MEANS),
    "group_norm_channels_last": Case(
        lambda x: functional.group_norm(x, 32), lambda: {"x": image(2, 320, 48, 48)}, group_norm([2, 320, 48, 48], 32)
    ),
    "mean_of_planes": Case(lambda x: x.mean((2, 3)), lambda: {"x": torch.randn(8, 256, 28, 28)}, PLANE_MEANS),
    "embedding_bag": Case(
        lambda table, ids: functional.embedding_bag(ids, table, mode="sum"),
        lambda: {"table": torch.randn(20000, 64), "ids": integers(20000, 2048, 50)},
        [op("index_select", "rows", x="%table", dim=0, index="%ids"), op("sum", "y", x="%rows", dim=1)],
    ),
    "sort_i64": Case(
        lambda x: x.sort(stable=True).indices, lambda: {"x": integers(2**50, 2**19)}, [op("sort", None, "y", x="%x")]
    ),
    "divide_i32": Case(
        lambda x: x // 8,
        lambda: {"x": integers(10**6, 2**20, dtype=torch.int32)},
        [op("floor_divide", "y", a="%x", b=8)],
    ),
    "remainder_i64": Case(
        lambda x: x % 43, lambda: {"x": integers(10**6, 2**20)}, [op("remainder", "y", a="%x", b=43)]
    ),
    "cube_root": Case(lambda x: x ** (1 / 3), lambda: {"x": torch.rand(2**20)}, [op("pow", "y", a="%x", b=1 / 3)]),
    "amax_u8": Case(
        lambda x: x.amax(), lambda: {"x": integers(255, 2**23, dtype=torch.uint8)}, [op("amax", "y", x="%x", dim=0)]
    ),
    "add_i8": Case(
        torch.add,
        lambda: {name: integers(99, 2**22, dtype=torch.int8) for name in "ab"},
        [op("add", "y", a="%a", b="%b")],
    ),
    "batched_column_bf16": Case(
        torch.matmul,
        lambda: {"a": torch.randn(1023, 150, 36).bfloat16(), "b": torch.randn(1023, 36, 1).bfloat16()},
        [op("matmul", "y", a="%a", b="%b")],
    ),
    "cat_rows": Case(
        lambda *rows: torch.cat(rows),
        lambda: {name: torch.randn(1, 70000) for name in ROWS},
        [op("cat", "y", tensors=[f"%{name}" for name in ROWS])],
    ),
}
