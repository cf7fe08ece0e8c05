"""Integers and truth values that may be known only at run time."""

import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from . import _native
from .errors import error_here
from .tracing import active

Operator = Callable[[Any, Any], Any]


def operators(op: str) -> tuple[Operator, Operator]:
    """The method for an operator, and its reflection."""
    return lambda a, b: a._combine(op, a, b), lambda a, b: a._combine(op, b, a)


class Traced:
    """A value of the kernel that is being traced."""

    __slots__ = ("_handle", "_scope")
    __array_ufunc__ = None  # So that NumPy's scalars leave `np.float32(2) * t` to this side.
    __hash__ = None  # type: ignore[assignment]

    def _bind(self, handle: Any) -> None:
        self._handle = handle
        self._scope = None if active.trace is None else active.trace.scope

    def _checked_handle(self) -> Any:
        if self._scope is not None:
            self._scope.require_open()
        return self._handle

    def _combine(self, op: str, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def __bool__(self) -> bool:
        raise error_here(
            "Python needs the truth of a value that is known only at run time. That works in if, and, or and not, in a "
            "def under tl.jit or tl.function whose source can be read. It does not work in while, in a lambda, in a "
            "comprehension's filter, or in min and max, for which there are tl.min and tl.max"
        )

    def __index__(self) -> int:
        raise error_here("Python needs a number that is known only at run time; for a loop over it, use tl.loop")

    __add__, __radd__ = operators("add")
    __sub__, __rsub__ = operators("sub")
    __mul__, __rmul__ = operators("mul")
    __truediv__, __rtruediv__ = operators("div")
    __floordiv__, __rfloordiv__ = operators("floor_divide")
    __mod__, __rmod__ = operators("remainder")
    __pow__, __rpow__ = operators("pow")
    __and__, __rand__ = operators("bitwise_and")
    __or__, __ror__ = operators("bitwise_or")
    __xor__, __rxor__ = operators("bitwise_xor")
    __lshift__, __rlshift__ = operators("shift_left")
    __rshift__, __rrshift__ = operators("shift_right")
    __lt__, __gt__ = operators("lt")[0], operators("gt")[0]
    __le__, __ge__ = operators("le")[0], operators("ge")[0]

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else self._combine("eq", self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else self._combine("ne", self, other)


class Int(Traced):
    """A 64-bit integer. `tl.Int(0)` starts a count that a run-time loop can carry."""

    __slots__ = ()

    def __init__(self, value: "IntLike" = 0) -> None:
        self._bind(value if isinstance(value, _native.IntHandle) else _native.compute_int("add", int_handle(value), 0))

    @property
    def constant(self) -> int | None:
        """Its value, if that is known while tracing."""
        return self._checked_handle().constant()

    def _combine(self, op: str, a: Any, b: Any) -> Any:
        from .tensor import combine_as_tensors

        if is_integer(a) and is_integer(b) and (result := combine_integers(op, a, b)) is not None:
            return result
        return combine_as_tensors(op, a, b)

    def __bool__(self) -> bool:
        return super().__bool__() if self.constant is None else self.constant != 0

    def __index__(self) -> int:
        return super().__index__() if self.constant is None else self.constant

    def __neg__(self) -> "Int":
        return 0 - self

    def __pos__(self) -> "Int":
        return self + 0

    def __abs__(self) -> "Int":
        return compute("maximum", self, -self)

    def __invert__(self) -> "Int":
        return -1 - self

    def __repr__(self) -> str:
        return f"<tl.{type(self).__name__}>"


class Bool(Int):
    """A comparison of integers, for `if`. `tl.Bool(False)` starts a flag that a run-time loop can carry."""

    __slots__ = ()

    def __init__(self, value: "IntLike" = False) -> None:
        is_truth = isinstance(value, _native.IntHandle)
        self._bind(value if is_truth else (~compare("eq", value, 0))._handle)

    def __invert__(self) -> "Bool":
        return Bool(compute("sub", 1, self)._handle)


IntLike = Int | SupportsIndex


def is_integer(value: object) -> bool:
    if isinstance(value, Traced):
        return isinstance(value, Int)
    return isinstance(value, SupportsIndex) and not hasattr(value, "__dlpack__")


def int_handle(value: Any) -> Any:
    """An integer as the extension module takes it."""
    if not is_integer(value):
        hint = "; .item() reads one from a tensor" if isinstance(value, Traced) else ""
        raise error_here(f"an integer is needed here, not a {type(value).__name__}{hint}")
    return value._checked_handle() if isinstance(value, Int) else int(operator.index(value))


def constant_of(value: IntLike) -> int | None:
    return value.constant if isinstance(value, Int) else int_handle(value)


def compute(op: str, a: IntLike, b: IntLike) -> Int:
    return Int(_native.compute_int(op, int_handle(a), int_handle(b)))


def compare(op: str, a: IntLike, b: IntLike) -> Bool:
    return Bool(compute(op, a, b)._handle)


def combine_integers(op: str, a: Any, b: Any) -> Traced | None:
    """None where the library's integers lack the op."""
    are_truths = isinstance(a, Bool | bool) and isinstance(b, Bool | bool)
    count = constant_of(b)
    match op:
        case "add" | "sub" | "mul" | "floor_divide" | "remainder":
            return compute(op, a, b)
        case "eq" | "lt" | "le":
            return compare(op, a, b)
        case "gt" | "ge":
            return compare("lt" if op == "gt" else "le", b, a)
        case "ne":
            return ~compare("eq", a, b)
        case "bitwise_and" | "bitwise_or" if are_truths:
            return compare("minimum" if op == "bitwise_and" else "maximum", a, b)
        case "bitwise_xor" if are_truths:
            return ~compare("eq", a, b)
        case "shift_left" | "shift_right" if count is not None and 0 <= count < 63:
            return compute("mul" if op == "shift_left" else "floor_divide", a, 1 << count)
        case "pow" if count is not None and 0 <= count < 64:
            return Int(1) if count == 0 else a * a ** (count - 1)
        case "pow" if count is not None and count < 0:
            return (a * 1.0) ** count
        case "pow":  # Python's result would be a float.
            _native.require(int_handle(Int(b) >= 0), "the power {} of an integer is negative", [int_handle(b)])
    return None


def folded(op: str, plain: Callable[[int, int], int], a: IntLike, b: IntLike) -> Any:
    """Python's integers give one of their own, which can size a list or a `range`."""
    return compute(op, a, b) if isinstance(a, Int) or isinstance(b, Int) else plain(int_handle(a), int_handle(b))


def minimum(a: IntLike, b: IntLike) -> Any:
    """The lesser of two integers."""
    return folded("minimum", min, a, b)


def maximum(a: IntLike, b: IntLike) -> Any:
    """The greater of two integers."""
    return folded("maximum", max, a, b)


def ceil_div(a: IntLike, b: IntLike) -> Any:
    """`a / b`, rounded up."""
    return folded("ceil_div", lambda x, y: int(compute("ceil_div", x, y)), a, b)
