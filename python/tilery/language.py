"""The calls of the language that are no ops: memory, checks, hints and scopes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from typing import Any

from . import _native
from ._native import DType
from .arrays import as_dtype
from .branches import truth
from .errors import error_here
from .integers import Int, IntLike, int_handle
from .op_calls import OPS, listed, word
from .tensor import Tensor, tensor_handle
from .tracing import Source

Shape = Sequence[IntLike]
shape_handles = listed(int_handle)


def empty(shape: Shape, dtype: object = DType.f32) -> Tensor:
    """A scratch tensor to store into and read back. It starts undefined."""
    return Tensor(_native.empty(shape_handles(shape), as_dtype(dtype)), Source("writable"))


def zeros(shape: Shape, dtype: object = DType.f32) -> Tensor:
    """Short for a `full` of 0. It is a value; for memory to store into, use `empty`."""
    return OPS["full"](shape, 0, dtype)


def clone(x: Tensor) -> Tensor:
    """What `x` holds now, safe from later stores."""
    return Tensor(tensor_handle(x).clone())


def window_of(x: object) -> Tensor:
    if not isinstance(x, Tensor):
        raise error_here(f"a tl.Tensor is needed here, not a {type(x).__name__}")
    return x._window()


def view(x: Tensor, shape: Shape, offsets: Shape, valid_shape: Shape = ()) -> Tensor:
    """The window of `shape` at `offsets`, clipped to `x`. A given `valid_shape` is exact, and must fit."""
    base = window_of(x)
    return Tensor(base._checked_handle().view(*map(shape_handles, (shape, offsets, valid_shape))), base._source)


def assemble(tile: Tensor, offsets: Shape, out: Tensor) -> None:
    """Stores `tile` into `out` at `offsets`."""
    target = window_of(out)
    target._checked_handle().assemble(tensor_handle(tile), shape_handles(offsets))
    target._note_write()


def require(condition: object, message: str, *values: Any) -> None:
    """Stops the kernel with an error unless `condition` holds. Each `{}` in the message takes the next value."""
    first, *rest = word(message).split("{}", len(values))
    texts = ("{}" if isinstance(value, Int) else str(value) for value in values)
    pattern = first + "".join(text + piece for text, piece in zip(texts, rest, strict=False))
    _native.require(int_handle(truth(condition)), pattern, [int_handle(v) for v in values if isinstance(v, Int)])


def set_cube_tile_shapes(m: Shape, k: Shape, n: Shape) -> None:
    """A hint for the matmuls that follow. Each dim has (inner, outer)."""
    if any(len(pair) != 2 for pair in (m, k, n)):
        raise error_here("set_cube_tile_shapes: each of m, k and n is a pair (inner, outer)")
    _native.set_cube_tile_shapes(shape_handles([*m, *k, *n]))


def set_vec_tile_shapes(shape: Shape) -> None:
    """A hint for the vector ops that follow: the block that one task computes."""
    _native.set_vec_tile_shapes(shape_handles(shape))


def super_kernel(name: str) -> AbstractContextManager[object]:
    """The ops inside run as one unit without barriers."""
    return closing(_native.super_kernel(word(name)))


def label(name: str) -> AbstractContextManager[object]:
    """Names the ops inside, in `explain`, reports and profiles."""
    return closing(_native.label(word(name)))
