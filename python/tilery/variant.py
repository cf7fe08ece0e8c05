"""A kernel for one pattern of arguments: which are arrays, how long the lists are, and the values compiled in."""

import re
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from numpy import ndarray

from . import _native
from ._native import Role
from .aliasing import check_aliasing
from .errors import Error, error_here
from .integers import Int
from .signature import Spec
from .tensor import Tensor, tensor_handle
from .tracing import Source, Trace, active
from .watch import Slot, slots_of


def is_run_time(key: object) -> bool:
    return key is ndarray or key is float or key is int


def leaves(name: str, key: Any) -> Iterator[tuple[str, Any]]:
    """The run-time arguments that one parameter stands for."""
    if isinstance(key, tuple):
        for position, element in enumerate(key):
            yield from leaves(f"{name}[{position}]", element)
    elif is_run_time(key):
        yield name, key


def entry_of(name: str, key: type, spec: Spec) -> tuple[str, Role, object]:
    if key is ndarray:
        return name, *spec
    if spec.dims is not None or spec.role in (Role.output, Role.inout):
        raise error_here(f"argument {name} must be an array, not {key.__name__}")
    return (name, Role.scalar, None) if key is int else (name, Role.input, ())


def unbound_read(error: NameError, trace: Trace) -> Error | None:
    """The error to raise in its place, if a run-time loop or branch took the name's value."""
    name = re.search(r"variable '(\w+)'", str(error))
    if name is None or name[1] not in trace.unbound:
        return None
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    return Error(trace.unbound[name[1]], frame.f_code.co_filename, line)


class Variant:
    """The library's kernel inside it has variants of its own, by dtypes, static extents and options."""

    def __init__(self, native: _native.Kernel | None = None) -> None:
        self.native: _native.Kernel = native
        self.captured: list[Slot] = []
        self.returns_tuple = False


class TracedVariant(Variant):
    def __init__(self, name: str, function: Any, call: Callable[..., Any], specs: dict[str, Spec], key: Any) -> None:
        """`call` takes the function, and an argument for each of `specs`."""
        self.function, self.call, self.key = function, call, key
        self.entries = [
            entry_of(*leaf, spec)
            for (parameter, spec), part in zip(specs.items(), key, strict=True)
            for leaf in leaves(parameter, part)
        ]
        super().__init__(_native.make_kernel(name, self.entries, self))

    def parameters(self, handles: list[Any]) -> list[Any]:
        values: Iterator[Any] = (
            Int(handle)
            if role is Role.scalar
            else Tensor(handle, Source("read-only" if role in (Role.input, Role.constant) else "writable"))
            for handle, (_, role, _) in zip(handles, self.entries, strict=True)
        )

        def build(key: Any) -> Any:
            return (
                [build(part) for part in key] if isinstance(key, tuple) else next(values) if is_run_time(key) else key
            )

        return build(self.key)

    def trace(self, handles: list[Any]) -> list[Any]:
        """The library calls this to trace the kernel."""
        outer, trace = active.trace, Trace()
        root = trace.scope
        active.trace = trace
        try:
            result = self.call(self.function, self.parameters(handles))
            trace.require_innermost(root)
            self.returns_tuple = isinstance(result, tuple | list)
            results = result if self.returns_tuple else [] if result is None else [result]
            reads_inside = len(trace.reads)
            returned = [tensor_handle(value) for value in results]
            if code := getattr(self.function, "__code__", None):  # The function has ended, so its def stands in.
                line = code.co_filename, code.co_firstlineno
                trace.reads[reads_inside:] = [read._replace(line=line) for read in trace.reads[reads_inside:]]
            check_aliasing(trace)
        except NameError as error:
            raise unbound_read(error, trace) or error from None
        finally:
            for scope in trace.scope.outwards():
                scope.is_open = False
            active.trace = outer
        self.captured = slots_of(self.function)
        return returned
