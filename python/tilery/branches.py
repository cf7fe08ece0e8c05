"""Run-time branches: `if` statements, and the expressions that skip an operand."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

from . import _native
from ._native import DType
from .errors import error_here
from .integers import Bool, Int, Traced, int_handle, is_integer
from .loops import kind_of
from .tensor import Tensor, copy_of, tensor_handle
from .tracing import current_trace
from .variables import UNBOUND, Variables


def truth(value: Any) -> Bool | bool:
    """A `Bool` only if it is unknown while tracing."""
    if isinstance(value, Tensor):
        value = (value if value.dtype is DType.bool else value != 0).item()
    if isinstance(value, Int) and value.constant is None:
        return value if isinstance(value, Bool) else Bool(value)
    return bool(value)


class Outcome(NamedTuple):
    """A value at the end of one side. A tensor must be read there, before the other side is known."""

    value: Any
    tensor: Any = None
    elements: tuple["Outcome", ...] | None = None


def outcome_of(value: Any) -> Outcome:
    if type(value) is tuple:
        return Outcome(value, elements=tuple(map(outcome_of, value)))
    return Outcome(value, tensor_handle(value) if isinstance(value, Tensor | float) else None)


class Fork:
    """A branch of the library, whose first side is open."""

    def __init__(self, predicate: Bool) -> None:
        _native.begin_cond(int_handle(predicate))
        self.trace = current_trace()
        self.scope = self.trace.open("branch")
        self.yields: list[tuple[Any, Any]] = []

    def switch(self) -> None:
        self.trace.close(self.scope)
        _native.begin_else()
        self.scope = self.trace.open("branch", other_side=self.scope)

    def join(self, a: Outcome, b: Outcome) -> Callable[[list[Any]], Any] | None:
        """How to make the chosen value from what `end` gives, or None if the two cannot be one run-time value."""
        if _native.is_same_value(a.value, b.value):
            return lambda _: a.value
        if a.elements is not None and b.elements is not None and len(a.elements) == len(b.elements):
            parts = [part for pair in zip(a.elements, b.elements, strict=True) if (part := self.join(*pair))]
            return (lambda chosen: tuple(part(chosen) for part in parts)) if len(parts) == len(a.elements) else None
        position = len(self.yields)
        if a.tensor is not None and b.tensor is not None:
            self.yields.append((a.tensor, b.tensor))
            tensors = [side.value for side in (a, b) if isinstance(side.value, Tensor)]
            return lambda chosen: Tensor(chosen[position], copy_of(*tensors))
        if is_integer(a.value) and is_integer(b.value):
            # The first side has ended, so its integer would no longer pass the check of its scope.
            self.yields.append(
                (a.value._handle if isinstance(a.value, Int) else int_handle(a.value), int_handle(b.value))
            )
            are_truths = isinstance(a.value, Bool | bool) and isinstance(b.value, Bool | bool)
            return lambda chosen: (Bool if are_truths else Int)(chosen[position])
        return None

    def end(self) -> list[Any]:
        self.trace.close(self.scope)
        return _native.end_cond([a for a, _ in self.yields], [b for _, b in self.yields])


@dataclass
class Branch:
    """An `if` statement of a rewritten function, which calls `first`, `second` and `end` around its two bodies."""

    condition: Any
    mentions: FunctionType
    attributes: frozenset[str]
    assigned: tuple[str, ...]
    needed_after: frozenset[str]

    @property
    def is_traced(self) -> bool:
        return isinstance(self.condition, Bool)

    def first(self) -> bool:
        self.condition = truth(self.condition)
        if not self.is_traced:
            return self.condition
        self._variables = Variables(self.mentions, self.assigned, self.attributes)
        self._before = self._variables.values()
        self._fork = Fork(self.condition)
        return True

    def second(self) -> bool:
        if not self.is_traced:
            return not self.condition
        self._firsts = self._outcomes()
        for name, value in self._before.items():
            self._variables.set(name, value)
        self._fork.switch()
        return True

    def end(self) -> None:
        if not self.is_traced:
            return
        seconds = self._outcomes()
        makers = {name: self._fork.join(self._firsts[name], seconds[name]) for name in seconds}
        chosen = self._fork.end()
        for name, make in makers.items():
            if make is not None:
                self._variables.set(name, make(chosen))
                continue
            self._variables.unbind(
                name,
                f"{name} is {kind_of(self._firsts[name].value)} on one side of the run-time branch at line "
                f"{self._fork.scope.line[1]}, and {kind_of(seconds[name].value)} on the other; both must leave it a "
                "tensor, or both an integer",
            )

    def _outcomes(self) -> dict[str, Outcome]:
        self._fork.trace.require_innermost(self._fork.scope)
        self._variables.require_rest_unchanged("branch")
        values = self._variables.values()
        return {name: outcome_of(values[name] if name in self.needed_after else UNBOUND) for name in values}


def traced_operand(operand: Any) -> Any:
    """Evaluates what only one side of a run-time branch evaluates."""
    variables = Variables(operand, (), ())
    value = operand()
    variables.require_rest_unchanged("branch")
    return value


def finish_choice(fork: Fork, first: Any, second: Callable[[], Any]) -> Any:
    a = outcome_of(first)
    fork.switch()
    b = outcome_of(second())
    if (make := fork.join(a, b)) is None:
        raise error_here(f"a run-time condition cannot choose between {kind_of(a.value)} and {kind_of(b.value)}")
    return make(fork.end())


def choose(condition: Any, when_true: Callable[[], Any], when_false: Callable[[], Any]) -> Any:
    """`a if condition else b`."""
    if isinstance(predicate := truth(condition), bool):
        return when_true() if predicate else when_false()
    return finish_choice(Fork(predicate), traced_operand(when_true), lambda: traced_operand(when_false))


def short_circuit(left: Any, goes_on_if: bool, right: Callable[[], Any]) -> Any:
    """`left and right` if `goes_on_if` is true, and otherwise `left or right`."""
    if isinstance(predicate := truth(left), bool):
        return right() if predicate == goes_on_if else left
    fork = Fork(predicate if goes_on_if else ~predicate)
    value = traced_operand(right)
    if isinstance(left, Bool) and isinstance(value, Bool | bool) and _native.is_block_empty():
        # Comparisons of integers need no branch, and the compiler can reason about them.
        combined = (left & value if goes_on_if else left | value)._handle
        fork.trace.close(fork.scope)
        _native.abandon()
        return Bool(combined)
    if isinstance(left, Bool | bool) != isinstance(value, Bool | bool) and is_truth(left) and is_truth(value):
        left, value = predicate, truth(value)
    return finish_choice(fork, value, lambda: left)


def is_truth(value: object) -> bool:
    return isinstance(value, Bool | bool) or (isinstance(value, Tensor) and value.dtype is DType.bool)


def negation(value: Any) -> Bool | bool:
    return not predicate if isinstance(predicate := truth(value), bool) else ~predicate


def chain(left: Any, *links: tuple[Callable[[Any, Any], Any], Callable[[], Any]]) -> Any:
    """`a < b <= c`, with a comparison and its right operand for each link."""
    (compare, operand), *rest = links
    right = operand()
    verdict = compare(left, right)
    return short_circuit(verdict, True, lambda: chain(right, *rest)) if rest else verdict


def assertion(condition: Any, text: str) -> Any:
    """What Python's `assert` is to test. A run-time condition becomes a check of the kernel."""
    if not isinstance(condition, Traced) or isinstance(condition := truth(condition), bool):
        return condition
    _native.require(int_handle(condition), f"assert {text} fails", [])
    return True


def refuse_exit(statement: str, *constructs: Any) -> None:
    """Stands before a statement that leaves these loops and branches."""
    if any(construct.is_traced for construct in constructs):
        remedy = "use tl.require" if statement == "raise" else "put the work that it would skip under an if"
        raise error_here(f"{statement} cannot leave a run-time loop or branch; {remedy}")
