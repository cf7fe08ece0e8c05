"""Tensors, their views and stores."""

from collections.abc import Callable, Iterator
from typing import Any

from numpy import generic

from . import _native
from ._native import DType
from .errors import error_here
from .indexing import Selection, Stride, select
from .integers import Bool, Int, Traced, int_handle, is_integer, operators
from .tracing import Source, current_trace


def in_place(op: str) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda tensor, other: tensor._update(tensor._combine(op, tensor, other))


class Tensor(Traced):
    """A tensor of the kernel that is being traced: a window on memory, or a value."""

    __slots__ = ("_selection", "_source", "_taken_as")

    def __init__(self, handle: _native.TensorHandle, source: Source | None = None) -> None:
        self._bind(handle)
        self._source = source or Source()
        self._selection: Selection | None = None  # What the window lacks, which is applied at each read or store.
        self._taken_as: tuple[Tensor, object] | None = None

    @property
    def ndim(self) -> int:
        return self._checked_handle().rank() + (len(self._selection.new_dims) if self._selection else 0)

    @property
    def dtype(self) -> DType:
        return self._checked_handle().dtype()

    @property
    def shape(self) -> tuple[Any, ...]:
        """For each dim a constant bound on the extent where one is known, as for a tile, and otherwise the extent."""
        return extents_of(self._selected().shape, self.ndim)

    @property
    def valid_shape(self) -> tuple[Any, ...]:
        """The extents. Each is an `int` if it is known while tracing, and otherwise an `Int`."""
        return extents_of(self._selected().valid_shape, self.ndim)

    @property
    def T(self) -> "Tensor":
        """The dims in reverse order."""
        return Tensor(traced("permute", self._read(), list(reversed(range(self.ndim)))), copy_of(self))

    def item(self) -> Int:
        """The only element of an integer or bool tensor, as it is at this point of the program."""
        return (Bool if self.dtype is DType.bool else Int)(self._read().item())

    def __getitem__(self, key: object) -> "Tensor":
        base = self._window()
        selection = select(key, base.valid_shape)
        view = Tensor(base._handle.index(selection.entries), base._source)
        view._selection = selection if selection.strides or selection.new_dims else None
        view._taken_as = self, key
        return view

    def __setitem__(self, key: object, value: object) -> None:
        # Python ends `t[key] += v` by assigning the view, which has stored already, to itself.
        taken = value._taken_as if isinstance(value, Tensor) and self._source.kind == "writable" else None
        if taken is None or taken[0] is not self or taken[1] is not key or self._selection:
            self[key]._store(value)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise error_here("a tensor of rank 0 has no length")
        return int(self.valid_shape[0])

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        if self._scope is not None and not self._scope.is_open:
            return "<tl.Tensor>"
        extents = ", ".join("?" if isinstance(extent, Int) else str(extent) for extent in self.shape)
        return f"<tl.Tensor {self.dtype.name}[{extents}]>"

    def __neg__(self) -> "Tensor":
        return Tensor(traced("neg", self._read()))

    def __pos__(self) -> "Tensor":
        return Tensor(self._read().clone())

    def __abs__(self) -> "Tensor":
        return Tensor(traced("abs", self._read()))

    def __invert__(self) -> "Tensor":
        return Tensor(traced("bitwise_not", self._read()))

    __matmul__, __rmatmul__ = operators("matmul")
    __iadd__, __isub__, __imul__ = in_place("add"), in_place("sub"), in_place("mul")
    __itruediv__, __ifloordiv__, __imod__ = in_place("div"), in_place("floor_divide"), in_place("remainder")
    __iand__, __ior__, __ixor__ = in_place("bitwise_and"), in_place("bitwise_or"), in_place("bitwise_xor")
    __ilshift__, __irshift__ = in_place("shift_left"), in_place("shift_right")
    __ipow__, __imatmul__ = in_place("pow"), in_place("matmul")

    def _combine(self, op: str, a: Any, b: Any) -> "Tensor":
        from .op_calls import OPS

        return OPS[op](a, b)

    def _selected(self) -> _native.TensorHandle:
        handle = self._checked_handle()
        if self._selection is None:
            return handle
        for stride in self._selection.strides:
            handle = traced("index_select", handle, stride.dim, positions(handle, stride))
        for dim in self._selection.new_dims:
            handle = traced("unsqueeze", handle, dim)
        return handle

    def _read(self) -> _native.TensorHandle:
        """The handle, for something that needs the elements."""
        if self._source.kind == "value":
            trace = current_trace()
            trace.reads.append(trace.access(self._source))
        return self._selected()

    def _window(self) -> "Tensor":
        """This tensor in a form that the library can take a view of."""
        return self if self._selection is None else Tensor(self._read(), copy_of(self))

    def _note_write(self, value: object = None) -> None:
        trace = current_trace()
        stored = value._source if isinstance(value, Tensor) and value._taken_as is None else None
        trace.writes.append(trace.access(self._source, stored))

    def _store(self, value: object) -> None:
        target, stored = self._checked_handle(), operand_handle(value)
        if self._selection is not None:
            stored = spread(target, self._selection, stored)
        target.store(stored)
        self._note_write(value)

    def _update(self, result: "Tensor") -> "Tensor":
        if self._source.kind == "writable":
            self._store(result)
            return self
        if self.ndim == 0:
            return result  # Like a number, in NumPy too.
        if self._source.kind == "value":
            self._note_write()
        # As in a store, the name keeps its dtype, unless that would drop a fraction or make a count a truth.
        keeps = result.dtype is not self.dtype and family(result.dtype) == family(self.dtype)
        return Tensor(traced("cast", result._handle, self.dtype, "trunc") if keeps else result._handle)


def family(dtype: DType) -> str:
    return "bool" if dtype is DType.bool else "float" if "f" in dtype.name else "integer"


def traced(op: str, *arguments: object) -> _native.TensorHandle:
    return _native.apply(op, list(arguments))[0]


def copy_of(*tensors: Tensor) -> Source:
    return Source(parents=[tensor._source for tensor in tensors])


def extents_of(extent_at: Callable[[int], Any], rank: int) -> tuple[Any, ...]:
    return tuple(extent if isinstance(extent := extent_at(dim), int) else Int(extent) for dim in range(rank))


def positions(window: _native.TensorHandle, stride: Stride) -> _native.TensorHandle:
    extent = extents_of(window.valid_shape, window.rank())[stride.dim]
    return traced("arange", -1, int_handle(extent - 1), stride.step, None)


def spread(window: _native.TensorHandle, selection: Selection, value: Any) -> Any:
    """What to store to the whole window, so that the selected elements get `value` and the others stay."""
    if isinstance(value, _native.TensorHandle):
        missing = window.rank() + len(selection.new_dims) - value.rank()
        if dims := [dim - missing for dim in selection.new_dims if dim >= missing]:
            value = traced("squeeze", value, dims)
    if not selection.strides:
        return value
    layers = [window]
    for stride in selection.strides:
        layers.append(traced("index_select", layers[-1], stride.dim, positions(window, stride)))
    selected = _native.empty([layers[-1].valid_shape(dim) for dim in range(window.rank())], window.dtype())
    selected.store(value)
    for layer, stride in zip(layers[-2::-1], selection.strides[::-1], strict=True):
        selected = traced("index_copy", layer, stride.dim, positions(window, stride), selected)
    return selected


def scalar_handle(value: Any) -> Any:
    """A number, an `Int` or a tensor as the extension module takes it."""
    if isinstance(value, Tensor):
        return value._read()
    if isinstance(value, generic):
        value = value.item()
    if isinstance(value, bool | float):
        return value
    if not is_integer(value):
        hint = "; pass an array to the kernel as an argument" if hasattr(value, "__dlpack__") else ""
        raise error_here(f"a tl.Tensor or a number is needed here, not a {type(value).__name__}{hint}")
    return int_handle(value)


def tensor_handle(value: object) -> _native.TensorHandle:
    """The same, with a tensor of rank 0 for a number."""
    if isinstance(handle := scalar_handle(value), _native.TensorHandle):
        return handle
    is_truth = isinstance(value, Bool) or isinstance(handle, bool)
    return traced("full", [], handle, DType.bool if is_truth else DType.f32 if isinstance(handle, float) else DType.i64)


def operand_handle(value: object) -> Any:
    """The library would take a `Bool` for an integer."""
    return tensor_handle(value) if isinstance(value, Bool) else scalar_handle(value)


def combine_as_tensors(op: str, a: Any, b: Any) -> Traced:
    """An operator with an `Int` on one side, which the library's integers cannot compute."""
    tensor = a if isinstance(a, Tensor) else b if isinstance(b, Tensor) else None
    if tensor is not None:
        return tensor._combine(op, a, b)
    first = Tensor(tensor_handle(+a if isinstance(a, Int) else a))
    result = first._combine(op, first, +b if isinstance(b, Int) else b)
    return result if family(result.dtype) == "float" else result.item()
