"""Kernels: `tl.jit` and `tl.load`."""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from keyword import iskeyword
from typing import Any, overload

from . import _native, rewrite
from ._native import Report, Role, first_changed, read_arguments
from .arrays import copied
from .errors import error_here
from .runtime import Stream, option_value
from .signature import Spec
from .tracing import active
from .variant import TracedVariant, Variant, leaves

Path = str | os.PathLike[str]
Parameter = inspect.Parameter


class Kernel:
    """A function that is traced and compiled when it is first called with new dtypes, static extents or options.

    It is safe to call from many threads. Called inside another kernel, it is traced as a part of that one.
    """

    def __init__(self, name: str, signature: inspect.Signature, specs: dict[str, Spec], function: Any = None) -> None:
        self.name = name
        self.__signature__ = signature
        self._function = function
        self._specs = {name: specs.get(name, Spec(Role.undeclared)) for name in signature.parameters}
        self._parameters = tuple(
            (f"kernel {self.name}: argument {name}", spec.role is Role.constant) for name, spec in self._specs.items()
        )
        is_plain = all(p.kind <= Parameter.POSITIONAL_OR_KEYWORD for p in signature.parameters.values())
        self._plain_count = len(self._specs) if is_plain else -1
        self._variants: dict[object, Variant] = {}
        self._past_compilations = 0
        self._settings: dict[object, Callable[[Variant, Any], None]] = {}  # What each new variant must be told.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs and waits. Gives None, an array or a tuple of arrays, as the function returns."""
        if active.trace is not None and self._function is not None:
            return self._function(*args, **kwargs)
        variant, call = self._prepare(args, kwargs)
        results = variant.native.run(call)
        return results and shaped(results, variant)

    def launch(self, stream: Stream, /, *args: Any, **kwargs: Any) -> Any:
        """Compiles now, and queues the run. The results hold their values once the stream has got that far."""
        if not isinstance(stream, Stream):
            raise error_here(f"launch takes a tl.Stream first, not a {type(stream).__name__}")
        variant, call = self._prepare(args, kwargs)
        results = stream.launch(variant.native, call)
        return results and shaped(results, variant)

    def compile(self, /, *args: Any, **kwargs: Any) -> None:
        """Compiles and packs the constants, without running."""
        variant, call = self._prepare(args, kwargs)
        variant.native.compile(call)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The plan for these arguments: its regions and steps, tile shapes and memory."""
        variant, call = self._prepare(args, kwargs)
        return variant.native.explain(call)

    def verify(self, /, *args: Any, **kwargs: Any) -> Report:
        """Runs, and compares the results with the interpreter and with any goldens. A mismatch does not raise."""
        variant, call = self._prepare(args, kwargs)
        return variant.native.verify(call)

    def probes(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The intermediates that `tl.probe` has named, from a run that leaves the arguments as they are."""
        variant, call = self._prepare(args, kwargs)
        return variant.native.probes(call)

    def save(self, folder: Path, /, *args: Any, **kwargs: Any) -> None:
        """Writes a case for the `tilery` command and `tl.load`: the program, these arguments and the results."""
        variant, call = self._prepare(args, kwargs)
        variant.native.save(os.fspath(folder), call)

    def compile_count(self) -> int:
        """How many variants have been compiled."""
        return self._past_compilations + sum(v.native.compile_count() for v in list(self._variants.values()))

    def set_option(self, name: str, value: object) -> None:
        """An option for this kernel alone."""
        plain = option_value(value)
        _native.scoped_option(name, plain).close()  # Checks it, even if there is no variant yet.
        self._set(("option", name), lambda variant, _: variant.native.set_option(name, plain))

    def set_verify_golden_data(
        self, goldens: Sequence[Any], rtol: float = 0, atol: float = 0, max_mismatch: float = 0
    ) -> None:
        """Later calls raise with a report if they differ from a copy of these arrays. An empty list ends the checks.

        There is an entry for each parameter and then for each result: None, an array, or a list for a list.
        """
        tolerance = _native.Tolerance(rtol, atol, max_mismatch)
        copies = [golden_copy(golden, f"golden {position}") for position, golden in enumerate(goldens)]

        def tell(variant: Variant, key: Any) -> None:
            flat = [leaf for golden, part in zip(copies, key, strict=False) for leaf in goldens_for(golden, part)]
            rest = [leaf for golden in copies[len(key) :] for leaf in goldens_for(golden, float)]
            variant.native.set_goldens(flat + rest, tolerance)

        self._set("goldens", tell)

    def set_probe_golden(
        self, probe: str, golden: Any, rtol: float = 0, atol: float = 0, max_mismatch: float = 0
    ) -> None:
        """The same for the intermediate that `tl.probe` gave this name. None ends the check."""
        tolerance = _native.Tolerance(rtol, atol, max_mismatch)
        copy = None if golden is None else copied(golden, "the golden")
        self._set(("probe", probe), lambda variant, _: variant.native.set_probe_golden(probe, copy, tolerance))

    def __repr__(self) -> str:
        return f"<tl.Kernel {self.name}{self.__signature__}>"

    def __reduce__(self) -> str:
        """Like a function, it is pickled by its name."""
        return getattr(self, "__qualname__", self.name)

    def _set(self, topic: object, tell: Callable[[Variant, Any], None]) -> None:
        for key, variant in list(self._variants.items()):
            tell(variant, key)
        self._settings[topic] = tell

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Variant, _native.CallArguments]:
        if kwargs or len(args) != self._plain_count:
            args = self._bind(args, kwargs)
        call = read_arguments(args, self._parameters)
        variant = self._variants.get(call.key)
        if variant is None or (variant.captured and first_changed(variant.captured)):
            variant = self._renew(call.key)
        return variant, call

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            takes = f"{len(self._specs)} arguments ({', '.join(self._specs)})"
            raise error_here(f"kernel {self.name} takes {takes}, but got {len(args) + len(kwargs)}: {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _renew(self, key: Any) -> Variant:
        variant = self._make_variant(key)
        for tell in list(self._settings.values()):
            tell(variant, key)
        kept = self._variants.setdefault(key, variant)
        if first_changed(kept.captured) is None:
            return kept  # Perhaps another thread's.
        self._past_compilations += kept.native.compile_count()
        self._variants[key] = variant
        return variant

    def _make_variant(self, key: Any) -> Variant:
        call = functools.partial(call_with, self.__signature__)
        return TracedVariant(self.name, self._function, call, self._specs, key)


class LoadedKernel(Kernel):
    def __init__(self, path: str) -> None:
        self._path = path
        native, name, parameters = _native.load_kernel(path)
        # A program file's names need not be Python's.
        names = [
            text if text.isidentifier() and not iskeyword(text) else f"arg{i}" for i, (text, _) in enumerate(parameters)
        ]
        signature = inspect.Signature([Parameter(text, Parameter.POSITIONAL_OR_KEYWORD) for text in names])
        super().__init__(name, signature, {text: Spec(role) for text, (_, role) in zip(names, parameters, strict=True)})
        self._variant = Variant(native)

    def _make_variant(self, key: Any) -> Variant:
        return self._variant

    def compile_count(self) -> int:
        return self._variant.native.compile_count()

    def __reduce__(self) -> Any:
        return load, (self._path,)


def shaped(results: tuple[Any, ...], variant: Variant) -> Any:
    return results if variant.returns_tuple or len(results) > 1 else results[0]


def call_with(signature: inspect.Signature, function: Any, values: list[Any]) -> Any:
    bound = inspect.BoundArguments(signature, dict(zip(signature.parameters, values, strict=True)))  # type: ignore[arg-type]
    return function(*bound.args, **bound.kwargs)


def golden_copy(golden: Any, name: str) -> Any:
    if isinstance(golden, list | tuple):
        return [golden_copy(element, name) for element in golden]
    return None if golden is None else copied(golden, name)


def goldens_for(golden: Any, key: Any) -> list[Any]:
    """An entry for each run-time argument that one parameter stands for."""
    count = len(list(leaves("", key)))
    if golden is None:
        return [None] * count
    if isinstance(golden, list) and isinstance(key, tuple) and len(golden) == len(key):
        return [leaf for pair in zip(golden, key, strict=True) for leaf in goldens_for(*pair)]
    if isinstance(golden, list) or isinstance(key, tuple) or count == 0:
        raise error_here("a golden must be None, an array for an array, or a list of the same length for a list")
    return [golden]


@overload
def jit(function: Callable[..., Any], /, **specs: Spec) -> Kernel: ...
@overload
def jit(**specs: Spec) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(function: Callable[..., Any] | None = None, /, **specs: Spec) -> Any:
    """Makes a kernel of a function. Each keyword declares a parameter, as in `x=tl.input("rows", 64)`."""
    if function is None:
        return functools.partial(jit, **specs)
    if not callable(function):
        raise error_here(f"tl.jit takes a function, and keywords for its parameters, not a {type(function).__name__}")
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    signature = inspect.signature(function)
    for parameter, spec in specs.items():
        if parameter not in signature.parameters:
            raise error_here(f"kernel {name} has no parameter {parameter}; it has {', '.join(signature.parameters)}")
        if not isinstance(spec, Spec):
            raise error_here(f"{parameter} must be tl.input(...), tl.constant(...), tl.output(...) or tl.inout(...)")
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        raise error_here(f"kernel {name} cannot take **keywords; name each parameter")
    kernel = Kernel(name, signature, specs, rewrite.function(function))
    functools.update_wrapper(kernel, function, updated=())
    return kernel


def load(folder: Path) -> Kernel:
    """The kernel of a saved case or a program file. It takes its arguments in the order in which they were saved."""
    return LoadedKernel(os.path.abspath(folder))


def autotune(
    kernel: Kernel,
    args: Sequence[Any],
    seconds: float = 5,
    progress: Callable[[float, int, float], object] | None = None,
) -> _native.TuneResult:
    """Times the kernel on arguments like these with other tile shapes. Its later calls use the fastest.

    `progress` gets the seconds spent, the count of candidates and the best speedup.
    """
    variant, call = kernel._prepare(tuple(args), {})
    return variant.native.autotune(call, seconds, progress or (lambda *_: None))
