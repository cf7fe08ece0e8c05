"""Norms, convolution and pooling. A result of None is one that only gradients need."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tilery as tl
from tilery import Tensor

from ..table import Extent, Operand, Unsupported, aten, lowers, widened


def by_channel(values: Tensor, like: Tensor) -> Tensor:
    return tl.reshape(values, [values.valid_shape[0], *[1] * (like.ndim - 2)])


@lowers(aten.native_layer_norm)
def layer_norm(
    x: Tensor, normalized_shape: Sequence[Extent], weight: Tensor | None, bias: Tensor | None, eps: Operand
) -> tuple[Tensor, None, None]:
    def merged(tensor: Tensor | None) -> Tensor | None:
        if tensor is None or len(normalized_shape) == 1:
            return tensor
        return tl.reshape(tensor, [*tensor.valid_shape[: -len(normalized_shape)], math.prod(normalized_shape)])

    normed = tl.layer_norm(merged(x), merged(weight), merged(bias), eps)
    return normed if len(normalized_shape) == 1 else tl.reshape(normed, x.valid_shape), None, None


@lowers(aten._native_batch_norm_legit_no_training)
def batch_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, var: Tensor, momentum: float, eps: Operand
) -> tuple[Tensor, None, None]:
    scale = tl.rsqrt(widened(var) + eps) * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return x * by_channel(scale, x) + by_channel(shift, x), None, None


@lowers(aten.native_group_norm)
def group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    n: Extent,
    c: Extent,
    hxw: Extent,
    group: Extent,
    eps: Operand,
) -> tuple[Tensor, None, None]:
    def by_group(values: Tensor) -> Tensor:
        return tl.reshape(values, [group, c // group, 1])

    groups = widened(tl.reshape(x, [n, group, c // group, hxw]))
    centred = groups - tl.mean(groups, [2, 3], keepdim=True)
    normed = centred * tl.rsqrt(tl.mean(centred * centred, [2, 3], keepdim=True) + eps)
    scaled = normed if weight is None else normed * by_group(weight)
    return tl.reshape(tl.cast(scaled if bias is None else scaled + by_group(bias), x.dtype), x.valid_shape), None, None


@lowers(aten.convolution)
def convolution(*args: Any) -> Tensor:
    return tl.convolution(*args)


@lowers(aten.unfold)
def unfold(x: Tensor, dimension: int, size: Extent, step: Extent) -> Tensor:
    return tl.unfold(x, dimension, size, step)


def pooled(
    op: Callable[..., Tensor], rank: int, x: Tensor, size: Sequence[int], stride: Any = (), *more: Any
) -> Tensor:
    """PyTorch's pools also take an image without a batch."""
    has_batch = x.ndim == rank + 2
    y = op(x if has_batch else tl.unsqueeze(x, 0), size, stride or size, *more)
    return y if has_batch else tl.squeeze(y, 0)


def max_pool(rank: int) -> Callable[..., object]:
    return lambda *args: (pooled(tl.max_pool, rank, *args), None)


def avg_pool(rank: int) -> Callable[..., Tensor]:
    def lowering(*args: Any) -> Tensor:
        if len(args) > 6 and args[6] is not None:
            raise Unsupported("it has a divisor_override")
        return pooled(tl.avg_pool, rank, *args[:6])

    return lowering


lowers(aten.max_pool2d_with_indices)(max_pool(2))
lowers(aten.max_pool3d_with_indices)(max_pool(3))
lowers(aten.avg_pool2d)(avg_pool(2))
lowers(aten.avg_pool3d)(avg_pool(3))


@lowers(aten._adaptive_avg_pool2d, aten._adaptive_avg_pool3d)
def adaptive_avg_pool(x: Tensor, output_size: Sequence[Extent]) -> Tensor:
    pairs = list(zip(x.valid_shape[-len(output_size) :], output_size, strict=True))
    if any(count == 0 or extent % count != 0 for extent, count in pairs):
        raise Unsupported("its windows differ in size")
    return pooled(tl.avg_pool, len(pairs), x, [extent // count for extent, count in pairs])
