"""The local variables of a rewritten function, as a run-time loop or branch reads and sets them."""

from collections.abc import Collection
from types import FunctionType
from typing import Any

from . import _native
from .errors import error_here
from .tracing import current_trace
from .watch import slots_of

UNBOUND: Any = object()


class Variables:
    """`mentions` is a lambda that names all that the body names. Its closure is the way to the function's variables."""

    def __init__(self, mentions: FunctionType, assigned: Collection[str], attributes: Collection[str]) -> None:
        cells = dict(zip(mentions.__code__.co_freevars, mentions.__closure__ or (), strict=True))
        self._cells = {name: cells[name] for name in assigned if name in cells}
        self._slots = slots_of(mentions, attributes, ignored=self._cells)

    def values(self) -> dict[str, Any]:
        """Those that the body assigns to."""
        return {name: self._value(name) for name in self._cells}

    def _value(self, name: str) -> Any:
        try:
            return self._cells[name].cell_contents
        except ValueError:
            return UNBOUND

    def set(self, name: str, value: object) -> None:
        if value is UNBOUND:
            del self._cells[name].cell_contents
        else:
            self._cells[name].cell_contents = value

    def unbind(self, name: str, reason: str) -> None:
        """A later read raises a NameError, which the kernel turns into an error with this reason."""
        self.set(name, UNBOUND)
        current_trace().unbound[name] = reason

    def require_rest_unchanged(self, kind: str) -> None:
        if (slot := _native.first_changed(self._slots)) is not None:
            raise error_here(
                f"this run-time {kind} changes {slot.path}, but Python runs its body just once, while tracing. Only a "
                "Tensor or Int that the body itself assigns to a local name is carried; a helper should return it"
            )
