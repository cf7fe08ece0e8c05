"""Notes the Python values that a function can reach, so that a change in any of them is seen.

Tracing runs a loop's body once and a kernel's only at its first call, so such a change would otherwise be lost.
"""

import builtins
import dis
import functools
import gc
import operator
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from numpy import ndarray

from .arrays import torch_tensor_type

LIBRARIES = {"tilery", "numpy", "torch", *sys.stdlib_module_names}
"""Their modules, classes and functions are taken never to change."""
IMPLIED_WORDS = {"__call__", "__getitem__", "__setitem__", "__iadd__", "__next__", "__init__", "__wrapped__"}
PREFIX = "_tilery_"
"""Of the names that rewriting adds."""
LARGEST_WATCHED_ARRAY = 4096
GLOBAL_OPCODES = {dis.opmap["LOAD_GLOBAL"]: 1, dis.opmap["STORE_GLOBAL"]: 0, dis.opmap["DELETE_GLOBAL"]: 0}
"""With the count of flag bits below the name in each one's argument."""
MISSING = object()


class Slot(NamedTuple):
    """The extension module's `first_changed` reads the first two fields."""

    read: Callable[[], object]
    value: object
    path: str


def is_of_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in LIBRARIES


def own_globals(code: CodeType) -> Iterator[str]:
    """`dis.get_instructions` would give the same, but take longer than all of tracing."""
    argument = 0
    for opcode, byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument |= byte
        if opcode in GLOBAL_OPCODES:
            yield code.co_names[argument >> GLOBAL_OPCODES[opcode]]
        argument = argument << 8 if opcode == dis.EXTENDED_ARG else 0


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that the code names, and all words that may be attributes."""
    global_names = set(own_globals(code))
    words = {*code.co_names, *(constant for constant in code.co_consts if isinstance(constant, str))}
    for inner_globals, inner_words in (names_in(c) for c in code.co_consts if isinstance(c, CodeType)):
        global_names |= inner_globals
        words |= inner_words
    return frozenset(global_names), frozenset(words)


def position_of(iterator: Iterator[object]) -> str:
    if isinstance(iterator, GeneratorType) and (frame := iterator.gi_frame) is not None:
        return repr([frame.f_lasti, *(v if isinstance(v, int | float) else id(v) for v in frame.f_locals.values())])
    return f"{operator.length_hint(iterator)} {iterator!r}"


class Walk:
    """Follows containers whole, but of objects and modules only the attributes that some reached code names."""

    def __init__(self, words: Iterable[str]) -> None:
        self.slots: list[Slot] = []
        self.words = {*IMPLIED_WORDS, *words}
        self.seen: dict[int, object] = {}
        self.pending: list[tuple[object, str]] = []
        self.namespaces: list[tuple[Mapping[str, object], str, set[str]]] = []

    def note(self, read: Callable[[], object], path: str) -> None:
        value = read()
        if not (isinstance(value, ModuleType) and is_of_library(value.__name__)):
            self.slots.append(Slot(read, value, path))
            self.pending.append((value, path))

    def enter_function(self, function: FunctionType, ignored: Collection[str] = ()) -> None:
        global_names, words = names_in(function.__code__)
        self.words |= words
        for name in global_names:
            if name in function.__globals__ or not hasattr(builtins, name):
                self.note(partial(function.__globals__.get, name, MISSING), name)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            try:
                self.pending.append((cell.cell_contents, name))
            except ValueError:
                continue  # It has no value yet.
            if name not in ignored and not name.startswith(PREFIX):
                self.note(partial(getattr, cell, "cell_contents"), name)
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self.pending += [(default, f"a default of {function.__name__}") for default in defaults]

    def enter_container(self, value: Any, path: str) -> None:
        if isinstance(value, list | deque | dict):
            self.note(partial(len, value), path)
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                read = (
                    partial(value.get, key, MISSING)
                    if isinstance(value, dict)
                    else partial(operator.getitem, value, key)
                )
                self.note(read, f"{path}[{key!r}]")
        elif isinstance(value, tuple):
            self.pending += [(element, f"{path}[{position}]") for position, element in enumerate(value)]
        elif isinstance(value, set):
            self.note(lambda: hash(frozenset(value)), path)
        elif isinstance(value, bytearray) or (isinstance(value, ndarray) and value.size <= LARGEST_WATCHED_ARRAY):
            self.note(value.tobytes if isinstance(value, ndarray) else partial(bytes, value), path)
        elif type(value) is torch_tensor_type() and not value.is_inference():
            self.note(partial(getattr, value, "_version"), path)
        elif isinstance(value, Iterator):
            self.note(partial(position_of, value), path)
            self.pending += [(inner, path) for inner in gc.get_referents(value) if isinstance(inner, Iterator | tuple)]

    def enter(self, value: Any, path: str) -> None:
        if isinstance(value, FunctionType) and not is_of_library(value.__globals__.get("__name__")):
            self.enter_function(value)
        elif isinstance(value, MethodType | BuiltinMethodType | staticmethod | classmethod | property | partial):
            parts = ("__self__", "__func__", "fget", "fset", "func", "args", "keywords")
            self.pending += [(getattr(value, part, None), path) for part in parts]
        elif isinstance(value, ModuleType | type):
            if is_of_library(value.__name__ if isinstance(value, ModuleType) else value.__module__):
                return
            self.pending += [(base, path) for base in getattr(value, "__bases__", ())]
        else:
            self.enter_container(value, path)
            self.pending.append((type(value), path))
        if isinstance(namespace := getattr(value, "__dict__", None), Mapping):
            self.namespaces.append((namespace, path, set()))
            if not callable(value) and not isinstance(value, ModuleType):
                self.note(partial(len, namespace), path)
        for base in type(value).__mro__:
            if "__slots__" in vars(base) and not is_of_library(base.__module__):
                for name in (name for name, member in vars(base).items() if isinstance(member, MemberDescriptorType)):
                    self.note(partial(getattr, value, name, MISSING), f"{path}.{name}")

    def finish(self) -> list[Slot]:
        while self.pending:
            while self.pending:
                value, path = self.pending.pop()
                if type(value) not in (int, float, bool, str, bytes, type(None)) and id(value) not in self.seen:
                    self.seen[id(value)] = value
                    self.enter(value, path)
            for namespace, path, noted in self.namespaces:
                for word in (self.words - noted) & namespace.keys():
                    noted.add(word)
                    self.note(partial(namespace.get, word, MISSING), f"{path}.{word}")
        return self.slots


def slots_of(function: Any, words: Iterable[str] = (), ignored: Collection[str] = ()) -> list[Slot]:
    """`words` are further attributes to follow. The variables of its closure that are `ignored` may be rebound."""
    walk = Walk(words)
    if isinstance(function, FunctionType):
        walk.enter_function(function, ignored)
    else:
        walk.pending.append((function, "the function"))
    return walk.finish()
