"""What `tl.jit` is told of a kernel's parameters."""

from typing import NamedTuple, SupportsIndex, TypeAlias

from ._native import DimKind, Role
from .errors import error_here

Dim: TypeAlias = SupportsIndex | str | DimKind


class Spec(NamedTuple):
    role: Role
    dims: tuple[int | str | DimKind, ...] | None = None  # Without them, any rank will do and every extent is static.


def checked_dim(dim: object) -> int | str | DimKind:
    if isinstance(dim, DimKind) or (isinstance(dim, str) and dim):
        return dim
    if isinstance(dim, SupportsIndex) and not isinstance(dim, bool) and 0 <= int(dim) < 2**63:
        return int(dim)
    raise error_here(f"a dim is a number that is not negative, a name, tl.STATIC or tl.DYNAMIC, not {dim!r}")


def spec(role: Role, dims: tuple[Dim, ...]) -> Spec:
    return Spec(role, tuple(map(checked_dim, dims)) or None)


def input(*dims: Dim) -> Spec:
    """An array that the kernel only reads. A named dim is dynamic, and equal wherever the name recurs."""
    return spec(Role.input, dims)


def constant(*dims: Dim) -> Spec:
    """A weight. It is packed once for as long as the caller keeps the array; see `tl.mark_changed`."""
    return spec(Role.constant, dims)


def output(*dims: Dim) -> Spec:
    """An array that starts undefined, and that the kernel must store to."""
    return spec(Role.output, dims)


def inout(*dims: Dim) -> Spec:
    """An array that the kernel may read, and must store to."""
    return spec(Role.inout, dims)
