"""Ops on single elements. Tilery promotes dtypes as PyTorch does."""

import math
from collections.abc import Callable

import tilery as tl
from tilery import Tensor

from ..table import FLOATS, Operand, Result, Unsupported, aten, converted, lowers, number_as, surely, widened

LARGE = 2.0**32
"""Beside a number of this size 1 is lost in f32, and its square does not yet overflow."""
AS_THEY_ARE = """
    abs neg relu ceil floor trunc bitwise_not reciprocal sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tanh erf
    sigmoid silu gelu leaky_relu isnan isinf logical_not logical_and logical_or maximum minimum eq ne lt le gt ge
"""
for name in AS_THEY_ARE.split():
    lowers(getattr(aten, name))(getattr(tl, name))


def as_number(value: Operand, result: Result) -> Operand:
    """Tilery has no arithmetic on bools, and refuses a scalar that its dtype cannot hold."""
    dtype = tl.i32 if result.dtype is tl.bool else result.dtype
    if dtype in FLOATS and isinstance(value, Tensor) and value.dtype in FLOATS:
        return value
    return number_as(value, dtype)


def operands(a: Operand, b: Operand, result: Result) -> tuple[Operand, Operand]:
    if not isinstance(a, Tensor) and not isinstance(b, Tensor):
        a = tl.full([], number_as(a, result.dtype), result.dtype)
    return as_number(a, result), as_number(b, result)


def arithmetic(op: Callable[[Operand, Operand], Tensor]) -> Callable[..., Tensor]:
    def lowering(a: Operand, b: Operand, alpha: Operand = 1, *, result: Result) -> Tensor:
        a, b = operands(a, b, result)
        if not isinstance(alpha, Tensor) and surely(alpha == 1):
            return op(a, b)
        is_float = isinstance(b, Tensor) and b.dtype in FLOATS
        return op(a, as_number((widened(b) if is_float else b) * as_number(alpha, result), result))

    return lowering


for name in "add sub mul floor_divide remainder fmod bitwise_and bitwise_or bitwise_xor".split():
    lowers(getattr(aten, name))(arithmetic(getattr(tl, name)))
lowers(aten.bitwise_left_shift, aten.__lshift__)(arithmetic(tl.shift_left))
lowers(aten.bitwise_right_shift, aten.__rshift__)(arithmetic(tl.shift_right))


@lowers(aten.div)
def div(a: Operand, b: Operand, *, rounding_mode: str | None = None, result: Result) -> Tensor:
    a, b = operands(a, b, result)
    if rounding_mode is None:
        return tl.div(a, b)
    if rounding_mode == "floor":
        return tl.floor_divide(a, b)
    return tl.trunc(tl.div(a, b)) if result.dtype in FLOATS else (a - tl.fmod(a, b)) // b


@lowers(aten.pow)
def power(base: Operand, exponent: Operand, *, result: Result) -> Tensor:
    base, exponent = operands(base, exponent, result)
    if isinstance(exponent, float) and abs(exponent) == 0.5:  # A root, which differs from the power at -inf.
        return tl.sqrt(base) if exponent > 0 else tl.rsqrt(base)
    return tl.pow(base, exponent)


@lowers(aten.round.default)
def round_to_even(x: Tensor) -> Tensor:
    return tl.round(x)


@lowers(aten.round.decimals)
def round_to_decimals(x: Tensor, *, decimals: int) -> Tensor:
    scale = 10.0 ** abs(decimals)
    return tl.round(widened(x) * scale) / scale if decimals >= 0 else tl.round(widened(x) / scale) * scale


@lowers(aten.sign, aten.sgn)
def sign(x: Tensor) -> Tensor:
    return x if x.dtype is tl.bool else tl.where(tl.isnan(x), 0, tl.sign(x))


@lowers(aten.signbit)
def signbit(x: Tensor) -> Tensor:
    return (tl.bitcast(widened(x), tl.i32) if x.dtype in FLOATS else converted(x, tl.i64)) < 0


@lowers(aten.copysign)
def copysign(x: Tensor, other: Operand) -> Tensor:
    is_negative = signbit(other if isinstance(other, Tensor) else tl.full([], other))
    return tl.where(is_negative, -abs(widened(x)), abs(widened(x)))


@lowers(aten.where.self)
def where(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return tl.where(converted(condition, tl.bool), a, b)


@lowers(aten.masked_fill)
def masked_fill(x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return tl.where(mask, number_as(value, x.dtype), x)


@lowers(aten.clamp, aten.clamp_min)
def clamp(x: Tensor, min: Operand = None, max: Operand = None, *, result: Result) -> Tensor:
    return tl.clamp(as_number(x, result), min, max)


@lowers(aten.clamp_max)
def clamp_max(x: Tensor, max: Operand, *, result: Result) -> Tensor:
    return clamp(x, None, max, result=result)


@lowers(aten.hardtanh)
def hardtanh(x: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    if x.dtype not in FLOATS:
        raise Unsupported("it is not of floats")
    return tl.clamp(x, min_val, max_val)


@lowers(aten.fmax)
def fmax(a: Tensor, b: Tensor) -> Tensor:
    return tl.where(tl.isnan(b) | (a > b), a, b)


@lowers(aten.fmin)
def fmin(a: Tensor, b: Tensor) -> Tensor:
    return tl.where(tl.isnan(b) | (a < b), a, b)


@lowers(aten.log10)
def log10(x: Tensor) -> Tensor:
    return tl.log(widened(x)) / math.log(10)


@lowers(aten.tan)
def tan(x: Tensor) -> Tensor:
    return tl.sin(widened(x)) / tl.cos(widened(x))


@lowers(aten.cosh)
def cosh(x: Tensor) -> Tensor:
    root = tl.exp(abs(widened(x)) / 2)  # The whole power would overflow before its half does.
    return root / 2 * root + 0.5 / root / root


@lowers(aten.sinh)
def sinh(x: Tensor) -> Tensor:
    return tl.tanh(widened(x)) * cosh(x)


@lowers(aten.asinh)
def asinh(x: Tensor) -> Tensor:
    size = abs(widened(x))
    near = tl.log1p(size + size * size / (1 + tl.sqrt(1 + size * size)))
    return copysign(tl.where(size < LARGE, near, tl.log(size) + math.log(2)), x)


@lowers(aten.acosh)
def acosh(x: Tensor) -> Tensor:
    excess = widened(x) - 1
    near = tl.log1p(excess + tl.sqrt(excess) * tl.sqrt(excess + 2))
    return tl.where(excess < LARGE, near, tl.log(excess) + math.log(2))


@lowers(aten.atanh)
def atanh(x: Tensor) -> Tensor:
    return (tl.log1p(widened(x)) - tl.log1p(-widened(x))) / 2
