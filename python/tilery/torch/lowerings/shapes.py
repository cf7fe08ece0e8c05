"""Views, copies, joins and new tensors. Tilery's tensors are values, so the memory format of a result is moot."""

from collections.abc import Sequence

import tilery as tl
from tilery import Tensor

from ..table import Extent, Operand, Result, aten, converted, lowers, number_as, replaced, surely


@lowers(aten.clone, aten.alias, aten.detach, aten.lift_fresh_copy, aten._to_copy)
def same(x: Tensor) -> Tensor:
    return x


@lowers(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze)
def reshape(x: Tensor, *_: object, result: Result) -> Tensor:
    return tl.reshape(x, result.shape)


@lowers(aten.view.dtype)
def view_as_dtype(x: Tensor, dtype: object) -> Tensor:
    return tl.bitcast(x, dtype)


@lowers(aten.expand)
def expand(x: Tensor, size: object, *, implicit: bool = False, result: Result) -> Tensor:
    return tl.expand(x, result.shape)


@lowers(aten.copy)
def copy(x: Tensor, src: Operand, non_blocking: bool = False, *, result: Result) -> Tensor:
    return full(None, src, result=result)


@lowers(aten.permute)
def permute(x: Tensor, dims: Sequence[int]) -> Tensor:
    return tl.permute(x, dims) if x.ndim > 1 else x


@lowers(aten.transpose, aten.t)
def transpose(x: Tensor, dim0: int = 0, dim1: int = 1) -> Tensor:
    return tl.transpose(x, dim0, dim1) if x.ndim > 1 else x


def position(index: Extent, extent: Extent) -> Extent:
    """A negative index counts from the end."""
    return index + (index < 0) * extent


def slice_start(start: Extent, extent: Extent) -> Extent:
    return tl.min(tl.max(position(0 if start is None else start, extent), 0), extent)


@lowers(aten.slice)
def sliced(
    x: Tensor, dim: int = 0, start: Extent = None, end: Extent = None, step: int = 1, *, result: Result
) -> Tensor:
    if surely(step == 1):  # With PyTorch's own formula for the length, later ops can see which extents are equal.
        return tl.narrow(x, dim, slice_start(start, x.valid_shape[dim]), result.shape[dim])
    return tl.slice(x, dim, start, end, step)


@lowers(aten.select)
def select(x: Tensor, dim: int, index: Extent) -> Tensor:
    return tl.squeeze(tl.narrow(x, dim, position(index, x.valid_shape[dim]), 1), dim)


@lowers(aten.split_with_sizes)
def split_with_sizes(x: Tensor, split_sizes: Sequence[Extent], dim: int = 0) -> list[Tensor]:
    return tl.split(x, split_sizes, dim)


@lowers(aten.flip)
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    flipped = [dim % max(x.ndim, 1) for dim in dims]
    return x[tuple(slice(None, None, -1 if dim in flipped else 1) for dim in range(x.ndim))]


@lowers(aten.cat)
def cat(tensors: Sequence[Tensor], dim: int = 0, *, result: Result) -> Tensor:
    # An empty tensor of rank 1 may be joined to any other.
    parts = [converted(x, result.dtype) for x in tensors if x.ndim > 1 or not surely(x.valid_shape[0] == 0)]
    return tl.cat(parts, dim) if parts else zeros(result=result)


@lowers(aten.constant_pad_nd)
def constant_pad(x: Tensor, pad: Sequence[Extent], value: Operand = 0) -> Tensor:
    padded = tl.pad(x, [tl.max(width, 0) for width in pad], number_as(value, x.dtype))
    for dim, before, after in zip(range(-1, -x.ndim - 1, -1), pad[::2], pad[1::2], strict=False):
        if not surely(tl.min(before, after) >= 0):  # A negative width crops.
            padded = tl.narrow(padded, dim, tl.max(-before, 0), x.valid_shape[dim] + before + after)
    return padded


lowers(aten.repeat)(tl.repeat)
lowers(aten.tril)(tl.tril)
lowers(aten.triu)(tl.triu)


@lowers(aten.slice_scatter)
def slice_scatter(
    x: Tensor, src: Tensor, dim: int = 0, start: Extent = None, end: Extent = None, step: Extent = 1
) -> Tensor:
    extent, count = x.valid_shape[dim], src.valid_shape[dim]
    if surely(count == extent):
        return src
    # An update by index runs in place where it can.
    return tl.index_copy(x, dim, tl.arange(count) * step + slice_start(start, extent), converted(src, x.dtype))


@lowers(aten.select_scatter)
def select_scatter(x: Tensor, src: Tensor, dim: int, index: Extent) -> Tensor:
    return slice_scatter(x, tl.reshape(src, replaced(x.valid_shape, dim, 1)), dim, index)


@lowers(aten.full, aten.full_like, aten.fill)
def full(like: object, fill_value: Operand, *, result: Result) -> Tensor:
    value = number_as(fill_value, result.dtype)
    if not isinstance(value, Tensor):
        return tl.full(result.shape, value, result.dtype)
    surplus = max(value.ndim - len(result.shape), 0)
    return tl.expand(tl.reshape(value, value.valid_shape[surplus:]) if surplus else value, result.shape)


@lowers(aten.new_full)
def new_full(x: Tensor, size: object, fill_value: Operand, *, result: Result) -> Tensor:
    return full(None, fill_value, result=result)


@lowers(aten.scalar_tensor)
def scalar_tensor(value: Operand, *, result: Result) -> Tensor:
    return full(None, value, result=result)


@lowers(aten.zeros, aten.zeros_like, aten.new_zeros, aten.zero)
@lowers(aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided, aten.new_empty_strided, aten.empty_permuted)
def zeros(*_: object, result: Result) -> Tensor:
    return full(None, 0, result=result)


@lowers(aten.ones, aten.ones_like, aten.new_ones)
def ones(*_: object, result: Result) -> Tensor:
    return full(None, 1, result=result)


@lowers(aten.arange)
def arange(*limits: Operand, result: Result) -> Tensor:
    start, end, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    if isinstance(start, int | tl.Int) and isinstance(step, int | tl.Int):
        counts = tl.arange(result.shape[0])
        return counts if surely(start == 0) and surely(step == 1) else counts * step + start
    return tl.arange(end, start, step, result.dtype)
