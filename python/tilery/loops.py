"""Run-time loops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import _native
from .errors import error_here
from .indexing import Slice
from .integers import Bool, Int, IntLike, int_handle, is_integer
from .tensor import Tensor, copy_of
from .tracing import current_trace
from .variables import UNBOUND, Variables

Element = TypeVar("Element", Int, Slice)


@dataclass(frozen=True)
class Range(Generic[Element]):
    start: IntLike
    stop: IntLike
    step: IntLike
    name: str
    parallel: bool
    unroll: Sequence[int]
    has_tiles: bool

    def __iter__(self) -> Iterator[Element]:
        raise error_here(
            "a run-time loop must be a plain for statement, in a def under tl.jit or tl.function whose source can be "
            "read. Mark a helper with @tl.function. It cannot stand in a comprehension, a generator, enumerate or zip"
        )


def loop(
    start: IntLike,
    stop: IntLike | None = None,
    step: IntLike = 1,
    *,
    name: str = "",
    parallel: bool = False,
    unroll: Sequence[int] = (),
) -> Range[Int]:
    """Like `range`, at run time and with a positive step. `parallel` asserts that the iterations are independent."""
    return Range(0 if stop is None else start, start if stop is None else stop, step, name, parallel, unroll, False)


def tiles(
    n: IntLike, size: IntLike, *, name: str = "", parallel: bool = False, unroll: Sequence[int] = ()
) -> Range[Slice]:
    """Covers [0, n) in slices of `size`, of which the last may be shorter."""
    return Range(0, n, size, name, parallel, unroll, True)


def handle_of(value: Any) -> Any:
    return value._read() if isinstance(value, Tensor) else int_handle(value)


def can_follow(first: object, next_value: object) -> bool:
    if isinstance(first, Tensor):
        return isinstance(next_value, Tensor)
    return isinstance(next_value, Bool | bool) if isinstance(first, Bool) else is_integer(next_value)


def kind_of(value: object) -> str:
    return "unset" if value is UNBOUND else f"a {type(value).__name__}"


@dataclass
class Loop:
    """A `for` statement of a rewritten function. Over anything but a `Range` it is Python's own."""

    iterable: Any
    mentions: Any
    attributes: frozenset[str]
    assigned: tuple[str, ...]
    only_updated: frozenset[str]  # Assigned by nothing but `+=` and its like.
    needed_inside: frozenset[str]  # An iteration may read what they held at its start.
    needed_after: frozenset[str]

    @property
    def is_traced(self) -> bool:
        return isinstance(self.iterable, Range)

    def __iter__(self) -> Iterator[Any]:
        return self._trace(self.iterable) if self.is_traced else iter(self.iterable)

    def _is_in_place(self, name: str, value: object) -> bool:
        return name in self.only_updated and isinstance(value, Tensor) and value._source.kind == "writable"

    def _trace(self, head: Range[Any]) -> Iterator[Any]:
        trace = current_trace()
        variables = Variables(self.mentions, self.assigned, self.attributes)
        firsts = {name: value for name, value in variables.values().items() if not self._is_in_place(name, value)}
        needed = self.needed_inside | self.needed_after
        carried = [name for name in firsts if name in needed and isinstance(firsts[name], Tensor | Int)]

        bounds = map(int_handle, (head.start, head.stop, head.step))
        options = str(head.name), [int_handle(count) for count in head.unroll], bool(head.parallel)
        handles = _native.begin_loop(*bounds, *options, [handle_of(firsts[name]) for name in carried])
        scope = trace.open("loop")
        insides = {name: like(firsts[name], handle) for name, handle in zip(carried, handles, strict=True)}
        place = f"the run-time loop at line {scope.line[1]}"
        for name, first in firsts.items():
            if name in insides:
                variables.set(name, insides[name])
            elif first is UNBOUND or name not in self.needed_inside:
                variables.unbind(name, f"{name} has no value in the first iteration of {place}; set it before the loop")

        if head.has_tiles:
            start, stop, bound = _native.loop_tile()
            yield Slice(Int(start), Int(stop), bound)
        else:
            yield Int(_native.loop_index())

        trace.require_innermost(scope)
        variables.require_rest_unchanged("loop")
        nexts = variables.values()
        for name in carried:
            if not can_follow(firsts[name], nexts[name]):
                raise error_here(
                    f"{name} is {kind_of(firsts[name])} before this loop, but {kind_of(nexts[name])} in it"
                )
        handles = _native.end_loop([handle_of(nexts[name]) for name in carried])
        trace.close(scope)
        for name, handle in zip(carried, handles, strict=True):
            first, inside, last = firsts[name], insides[name], nexts[name]
            if isinstance(inside, Tensor):
                inside._source.parents.append(last._source)
            variables.set(name, first if last is inside else like(first, handle, last))
        for name in firsts.keys() - insides.keys():
            self._settle(variables, name, firsts[name], nexts[name], place)

    def _settle(self, variables: Variables, name: str, first: object, last: object, place: str) -> None:
        """Gives a name that was not carried its value after the loop."""
        if _native.is_same_value(first, last):
            return
        if first is UNBOUND:
            return variables.unbind(name, f"{name} is set only in {place}, which may not run; set it before the loop")
        cause = (
            f"{name} holds Python's {type(first).__name__}, which {place} changes. Only a Tensor or an Int is carried: "
            "start it as tl.Int(0), tl.Bool(False) or tl.zeros(shape)"
        )
        if name in self.needed_inside:
            raise error_here(cause)
        variables.unbind(name, cause)


def like(first: Any, handle: Any, *others: Any) -> Tensor | Int:
    return Tensor(handle, copy_of(first, *others)) if isinstance(first, Tensor) else type(first)(handle)
