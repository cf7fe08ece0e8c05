"""Reads NumPy's index syntax into a window, and what the library's windows lack: backward steps and new dims."""

from typing import Any, NamedTuple

from .errors import error_here
from .integers import Int, IntLike, Traced, constant_of, int_handle, maximum


class Slice:
    """What `tl.tiles` yields: the elements from `start` up to `stop`."""

    __slots__ = ("_bound", "start", "stop")
    step = None

    def __init__(self, start: Int, stop: Int, bound: int = -1) -> None:
        self.start, self.stop, self._bound = start, stop, bound


class Stride(NamedTuple):
    dim: int  # Of the window.
    step: int  # Negative.


class Selection(NamedTuple):
    entries: list[Any]  # For `TensorHandle.index`.
    strides: list[Stride]
    new_dims: list[int]  # Of the result, in rising order.


def from_end(index: IntLike, extent: IntLike) -> Any:
    """A constant negative index counts from the end."""
    number = constant_of(index)
    return extent + number if number is not None and number < 0 else index  # type: ignore[operator]


def bounds_of(entry: slice | Slice, step: int, extent: Any) -> tuple[Any, ...] | None:
    """The part of the dim that a slice lies in. With a negative step it starts at that part's last element."""
    if entry.start is None and entry.stop is None and step <= 1:
        return None
    low, high = (entry.start, entry.stop) if step > 0 else (entry.stop, entry.start)

    def edge(bound: Any, missing: Any) -> Any:
        if bound is None:
            return int_handle(missing)
        placed = from_end(bound, extent)
        shifted = placed if step > 0 else placed + 1
        return int_handle(shifted if placed is bound else maximum(shifted, 0))

    return edge(low, 0), edge(high, extent), entry._bound if isinstance(entry, Slice) else -1, max(step, 1)


def without_ellipsis(key: object, rank: int) -> list[Any]:
    entries = list(key) if isinstance(key, tuple) else [key]
    ellipses = [position for position, entry in enumerate(entries) if entry is ...]
    count = sum(entry is not None and entry is not ... for entry in entries)
    if len(ellipses) > 1:
        raise error_here("an index can have only one ...")
    if count > rank:
        raise error_here(f"the index has {count} entries, but the tensor has rank {rank}")
    for position in ellipses:
        entries[position : position + 1] = [slice(None)] * (rank - count)
    return entries


def select(key: object, extents: tuple[Any, ...]) -> Selection:
    selection = Selection([], [], [])
    kept = 0
    for entry in without_ellipsis(key, len(extents)):
        if entry is None:
            selection.new_dims.append(kept + len(selection.new_dims))
            continue
        extent = extents[len(selection.entries)]
        if isinstance(entry, slice | Slice):
            if not (step := 1 if entry.step is None else constant_of(entry.step)):
                raise error_here("the step of a slice must be a constant other than 0; pass an int by closure")
            selection.entries.append(bounds_of(entry, step, extent))
            selection.strides.extend([Stride(kept, step)] if step < 0 else [])
            kept += 1
        elif isinstance(entry, bool | list) or (isinstance(entry, Traced) and not isinstance(entry, Int)):
            raise error_here(
                f"a {type(entry).__name__} cannot be an index; use .item() for one element, or else tl.index_select, "
                "tl.gather or tl.where"
            )
        else:
            selection.entries.append(int_handle(from_end(entry, extent)))
    return selection
