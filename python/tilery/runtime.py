"""Options, streams, the profiler and the comparison of arrays."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple, Self, SupportsIndex

from . import _native
from ._native import ProfileSummary, Report, Stream
from .arrays import borrowed
from .errors import error_here

__all__ = ["Profiler", "Schedule", "Stream", "compare", "option_value", "options", "set_option"]


def option_value(value: object) -> bool | int | str:
    if isinstance(value, bool | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, SupportsIndex) and abs(int(value)) < 2**63:
        return int(value)
    raise error_here(f"an option's value is a bool, an integer, a str or a path, not {value!r}")


def set_option(name: str, value: object) -> None:
    """Sets an option for all threads, from the next call of any kernel."""
    _native.set_option(name, option_value(value))


@contextmanager
def options(**values: object) -> Iterator[None]:
    """Sets options for this thread, inside a `with`."""
    with ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(closing(_native.scoped_option(name, option_value(value))))
        yield


def compare(got: object, golden: object, rtol: float = 0, atol: float = 0, max_mismatch: float = 0) -> Report:
    """Whether `|got - golden| <= atol + rtol * |golden|`, for all but the share `max_mismatch` of the elements."""
    first, second = borrowed(got, "compare: got"), borrowed(golden, "compare: golden")
    return _native.compare(first[0], second[0], _native.Tolerance(rtol, atol, max_mismatch))


class Schedule(NamedTuple):
    """Which steps a profiler records: after `skip_first` steps come `repeat` cycles, or with 0 cycles without end."""

    wait: int = 0
    warmup: int = 0
    active: int = 2**31 - 1
    repeat: int = 0
    skip_first: int = 0


class Profiler:
    """Records the compilations and launches of all threads, and writes its files to `folder` when it stops."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        schedule: Schedule | None = None,
        print_table: bool = True,
        max_spans: int = 200_000,
    ) -> None:
        self._native = _native.Profiler(os.fspath(folder), *(schedule or Schedule()), max_spans)
        self._prints = print_table
        self.summary: ProfileSummary | None = None

    def step(self) -> None:
        """Ends a step of the schedule."""
        self._native.step()

    def stop(self) -> ProfileSummary:
        if self.summary is None:
            self.summary = self._native.stop()
            if self._prints:
                print(self.summary.table, end="")
        return self.summary

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
