"""Fits the polynomials of jit/vector/formulas-inl.hpp and prints them as C++. Needs numpy."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Function: TypeAlias = Callable[[Array], Array]


def minimax(basis: Array, target: Array) -> Array:
    """Minimises the largest error by Lawson's reweighted least squares."""
    emphasis = np.ones_like(target)
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis *= np.abs(basis @ solution - target) + 1e-30
        emphasis /= emphasis.sum()
    return np.asarray(solution, dtype=np.float64)


def fit(name: str, target: Function, weight: Function, span: tuple[float, float], terms: int) -> None:
    """Rounds one coefficient at a time to f32, so that the later ones make up for it."""
    low, high = span
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(1000) + 0.5) / 1000)
    basis = np.vander(x, terms, increasing=True) * weight(x)[:, None]
    rest = target(x) * weight(x)
    coefficients = []
    for term in range(terms):
        coefficients.append(np.float32(minimax(basis[:, term:], rest)[0]))
        rest = rest - basis[:, term] * float(coefficients[-1])
    digits = ", ".join(f"{value:.9g}F" for value in coefficients)
    print(f"constexpr std::array {name} = {{{digits}}};  // {np.abs(rest).max():.1e}")


def main() -> None:
    erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
    half_ln2 = math.log(2) / 2 + 1e-4
    octant = (math.pi / 4 + 0.01) ** 2

    def tail(a: Array) -> Array:
        return np.asarray(erfc(a / math.sqrt(2)) / 2, dtype=np.float64)

    def exp_quotient(r: Array) -> Array:
        return np.expm1(r) / r

    fit("exp_terms", exp_quotient, lambda r: r / np.exp(r), (-half_ln2, half_ln2), 5)
    fit("expm1_terms", lambda r: (exp_quotient(r) - 1) / r, lambda r: r / exp_quotient(r), (-half_ln2, half_ln2), 5)
    fit("exp2_terms", lambda r: (np.exp2(r) - 1) / r, lambda r: r / np.exp2(r), (-0.5, 0.5), 5)
    fit("log_terms", lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f), (-0.293, 0.4143), 8)
    fit("sin_terms", lambda s: (np.sin(s**0.5) / s**0.5 - 1) / s, lambda s: s, (0, octant), 3)
    fit("cos_terms", lambda s: (np.cos(s**0.5) - 1) / s, lambda s: s, (0, octant), 4)
    fit("erf_terms", lambda s: erf(s**0.5) / s**0.5 - 1, lambda s: s**0.5 / erf(s**0.5), (0, 1), 7)
    fit("erfc_terms", lambda t: np.log2(erfc(t + 1)), lambda t: erfc(t + 1), (0, 3), 6)
    fit("gelu_terms", lambda a: tail(a) ** (-1 / 8), lambda a: 8 * tail(a) ** (9 / 8), (0, 6), 9)


if __name__ == "__main__":
    main()
