"""What Python keeps while a kernel is traced: the open loops and branches, and who reads and writes what."""

import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .errors import Error, Line, error_here, user_line

clock = itertools.count()


@dataclass(eq=False, slots=True)
class Scope:
    """The body of a kernel or of a run-time loop, or one side of a run-time branch."""

    kind: Literal["kernel", "loop", "branch"]
    outer: "Scope | None" = None
    other_side: "Scope | None" = None  # Set in the second side of a branch.
    line: Line = field(default_factory=user_line)
    began: int = field(default_factory=clock.__next__)
    is_open: bool = True

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def require_open(self) -> None:
        if self.is_open:
            return
        if not list(self.outwards())[-1].is_open:
            raise error_here("a traced value is used after its kernel's trace has ended")
        raise error_here(
            f"this value was made in the run-time {self.kind} at line {self.line[1]}, and cannot leave it in a "
            "container, an attribute or a closure; assign it to a local name that is set before"
        )


@dataclass(eq=False, slots=True)
class Source:
    """What a tensor and all its views show: memory, or a value."""

    kind: Literal["writable", "read-only", "value"] = "value"
    parents: list["Source"] = field(default_factory=list)  # On real tensors, this value would be one of them.
    born: int = field(default_factory=clock.__next__)


class Access(NamedTuple):
    source: Source
    scope: Scope
    line: Line
    time: int
    stored: Source | None = None  # What a store writes, if it writes all of it.


class Trace:
    def __init__(self) -> None:
        self.scope = Scope("kernel")
        self.reads: list[Access] = []
        self.writes: list[Access] = []
        self.unbound: dict[str, str] = {}  # Why a loop or branch left a name without a value.

    def access(self, source: Source, stored: Source | None = None) -> Access:
        return Access(source, self.scope, user_line(), next(clock), stored)

    def open(self, kind: Literal["loop", "branch"], other_side: Scope | None = None) -> Scope:
        self.scope = Scope(kind, self.scope, other_side)
        return self.scope

    def require_innermost(self, scope: Scope) -> None:
        if self.scope is not scope:
            cause = f"an exception left this run-time {self.scope.kind}, and was caught; a traced body runs to its end"
            raise Error(cause, *self.scope.line)

    def close(self, scope: Scope) -> None:
        self.require_innermost(scope)
        scope.is_open = False
        self.scope = scope.outer or scope


class Active(threading.local):
    trace: Trace | None = None


active = Active()


def current_trace() -> Trace:
    if active.trace is None:
        raise error_here("a traced value or op is used outside its trace; it belongs in a function under tl.jit")
    return active.trace
