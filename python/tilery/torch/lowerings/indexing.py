"""Reads and updates by tensors of indices."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import tilery as tl
from tilery import Tensor

from ..table import (
    Extent,
    Operand,
    Result,
    Unsupported,
    aten,
    converted,
    lowers,
    number_as,
    replaced,
    widened,
    with_dims,
)
from .shapes import full

MASKS = (tl.bool, tl.u8)


def in_range(index: Tensor, extent: Extent) -> Tensor:
    """The same indices, or an error for one that is out of range."""
    return tl.index_select(tl.arange(extent), 0, index)


@lowers(aten.embedding)
def embedding(weight: Tensor, indices: Tensor, *_: object) -> Tensor:
    return tl.index_select(weight, 0, indices)


@lowers(aten.index_select)
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return tl.index_select(with_dims(x), dim, with_dims(index))


@lowers(aten.gather)
def gather(x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    return tl.gather(with_dims(x), dim, with_dims(index))


@lowers(aten.scatter.src, aten.scatter.value)
def scatter(x: Tensor, dim: int, index: Tensor, src: Operand) -> Tensor:
    src = number_as(src, x.dtype)
    return tl.scatter(with_dims(x), dim, with_dims(index), with_dims(src) if isinstance(src, Tensor) else src)


@lowers(aten.scatter_add)
def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    x, index, src = with_dims(x), with_dims(index), with_dims(src)
    if index.ndim != x.ndim:
        raise Unsupported("its index has another rank than its tensor")
    shape = index.valid_shape
    indices = [tl.reshape(tl.arange(n), replaced((1,) * x.ndim, d, n)) for d, n in enumerate(shape)]
    indices[dim] = in_range(index, x.valid_shape[dim])  # Here a negative one does not count from the end.
    return index_put(x, indices, tl.view(src, shape, [0] * x.ndim, shape), accumulate=True)


@lowers(aten.index_copy)
def index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return tl.index_copy(with_dims(x), dim, with_dims(index), with_dims(source))


@lowers(aten.index_add)
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand = 1) -> Tensor:
    scaled = source if alpha == 1 else source * number_as(alpha, x.dtype)
    return tl.index_add(with_dims(x), dim, with_dims(index), with_dims(scaled))


def unpermuted(x: Tensor, order: list[int]) -> Tensor:
    return tl.permute(x, [order.index(dim) for dim in range(x.ndim)])


class Picks(NamedTuple):
    """NumPy's advanced indexing as one index along one dim."""

    order: list[int]  # Of the tensor's dims, such that the indexed ones are adjacent.
    merged: Tensor  # The tensor in that order, with those dims made one.
    dim: int
    places: Tensor


def picks_of(x: Tensor, indices: Sequence[Tensor | None]) -> Picks:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if not given or any(index.dtype in MASKS for index in given.values()):
        raise Unsupported("it picks by a mask")
    first = min(given) if max(given) - min(given) + 1 == len(given) else 0
    others = [dim for dim in range(x.ndim) if dim not in given]
    order, shape = [*others[:first], *given, *others[first:]], x.valid_shape
    places = None
    for dim, index in given.items():
        index = converted(index, tl.i64)
        index = tl.where((index < 0) & (index >= -shape[dim]), index + shape[dim], index)
        if len(given) > 1:  # An index that is out of range must not pass for one of the next row.
            index = in_range(index, shape[dim])
        places = index if places is None else places * shape[dim] + index
    assert places is not None
    extents = [shape[dim] for dim in others]
    extents.insert(first, math.prod(shape[dim] for dim in given))
    return Picks(order, tl.reshape(tl.permute(x, order), extents), first, places)


@lowers(aten.index.Tensor, aten._unsafe_index)
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    picks = picks_of(x, indices)
    return tl.index_select(picks.merged, picks.dim, picks.places)


@lowers(aten.index_put, aten._unsafe_index_put)
def index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    *skipped, last = indices
    if last is not None and last.dtype in MASKS and all(index is None for index in skipped) and values.ndim == 0:
        mask = tl.reshape(converted(last, tl.bool), [*last.valid_shape, *[1] * (x.ndim - len(skipped) - last.ndim)])
        return tl.where(mask, x + values if accumulate else converted(values, x.dtype), x)
    order, merged, dim, places = picks_of(x, indices)
    count = math.prod(places.valid_shape)
    spread = full(None, values, result=Result(tuple(replaced(merged.valid_shape, dim, *places.valid_shape)), x.dtype))
    rows = tl.reshape(spread, replaced(merged.valid_shape, dim, count))
    updated = (tl.index_add if accumulate else tl.index_copy)(merged, dim, tl.reshape(places, [count]), rows)
    return unpermuted(tl.reshape(updated, [x.valid_shape[dim] for dim in order]), order)


def diagonal_indices(length: Extent, offset: int) -> list[Tensor]:
    return [tl.arange(length) + tl.max(-offset, 0), tl.arange(length) + tl.max(offset, 0)]


def dims_last(rank: int, *dims: int) -> list[int]:
    last = [dim % rank for dim in dims]
    return [dim for dim in range(rank) if dim not in last] + last


@lowers(aten.diagonal)
def diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, *, result: Result) -> Tensor:
    matrices = tl.permute(x, dims_last(x.ndim, dim1, dim2))
    return index(matrices, [*[None] * (x.ndim - 2), *diagonal_indices(result.shape[-1], offset)])


@lowers(aten.diagonal_scatter)
def diagonal_scatter(x: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    order, indices = dims_last(x.ndim, dim1, dim2), diagonal_indices(src.valid_shape[-1], offset)
    return unpermuted(index_put(tl.permute(x, order), [*[None] * (x.ndim - 2), *indices], src), order)


@lowers(aten.histc)
def histc(x: Tensor, bins: Extent = 100, min: float = 0, max: float = 0) -> Tensor:
    if min == max or x.dtype is not tl.f32:
        raise Unsupported("it needs f32, and a range that is given")
    flat = tl.reshape(x, [math.prod(x.valid_shape)])
    places = tl.clamp(tl.cast((flat - min) * bins / (max - min), tl.i64), 0, bins - 1)
    return tl.index_add(tl.zeros([bins], tl.i64), 0, places, tl.cast((flat >= min) & (flat <= max), tl.i64))


@lowers(aten._embedding_bag, aten._embedding_bag_forward_only)
@tl.function
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
    *,
    result: Result,
) -> tuple[Tensor | None, ...]:
    if mode == 2 or padding_idx >= 0 or indices.ndim != 1:
        raise Unsupported("it takes the maximum, or has a padding index")
    count = indices.valid_shape[0]
    limits = offsets if include_last_offset else tl.pad(offsets, [0, 1], count)
    bags = tl.empty(result.shape, result.dtype)
    for bag in tl.loop(result.shape[0], name="bags"):
        start, stop = limits[bag].item(), limits[bag + 1].item()
        rows = widened(tl.index_select(weight, 0, tl.narrow(indices, 0, start, stop - start)))
        if per_sample_weights is not None:
            rows = rows * per_sample_weights[start:stop, None]
        bags[bag] = tl.sum(rows, 0) / tl.max(stop - start, 1) if mode == 1 else tl.sum(rows, 0)
    return bags, None, None, None


@lowers(aten._assert_async)
def assert_async(condition: Tensor, assert_msg: str = "an assertion failed") -> None:
    tl.require(converted(condition, tl.bool).item(), assert_msg)
