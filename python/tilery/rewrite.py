"""From a function to one with the same meaning, whose loops and branches can be traced."""

import __future__

import ast
import functools
import inspect
import linecache
import tokenize
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, TypeVar

from .transform import RUNTIME, transformed
from .watch import PREFIX

Function = TypeVar("Function", bound=Callable[..., Any])


def definition_of(original: FunctionType) -> ast.FunctionDef | None:
    """Its `def`, with the lines and columns that it has in its file."""
    code = original.__code__
    lines = linecache.getlines(code.co_filename, original.__globals__)[code.co_firstlineno - 1 :]
    try:
        text = "".join(inspect.getblock(lines))
        is_indented = text[:1].isspace()
        head = "\n" * (code.co_firstlineno - 1 - is_indented) + "if True:\n" * is_indented
        node = ast.parse(head + text).body[0]
    except (SyntaxError, IndexError, tokenize.TokenError):
        return None
    node = node.body[0] if isinstance(node, ast.If) else node
    return node if isinstance(node, ast.FunctionDef) and node.name == code.co_name else None


def compiled(definition: ast.FunctionDef, original: CodeType) -> CodeType:
    """The code of `definition`, compiled where it sees the original's closure and the helpers."""
    outer = ast.parse(f"def outer({', '.join({*original.co_freevars, *RUNTIME})}): pass")
    definition.name, definition.decorator_list = PREFIX + "function", []
    outer.body[0].body = [definition]  # type: ignore[attr-defined]
    flags = original.co_flags & __future__.annotations.compiler_flag
    pending = [compile(ast.fix_missing_locations(outer), original.co_filename, "exec", flags, dont_inherit=True)]
    while (code := pending.pop()).co_name != definition.name:
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)


def outline(code: CodeType) -> list[object]:
    """Enough of the code to show that a file has been edited since it was imported."""
    inner = [
        outline(c) if isinstance(c, CodeType) else c for c in code.co_consts if isinstance(c, CodeType | int | float)
    ]
    return [code.co_names, code.co_varnames, repr(inner)]


def rewritten(original: FunctionType) -> FunctionType | None:
    """None if its source cannot be read."""
    old = original.__code__
    linecache.checkcache(old.co_filename)
    if (definition := definition_of(original)) is None:
        return None
    is_changed_by_pytest = "@pytest_ar" in repr(outline(old))
    if not is_changed_by_pytest and outline(compiled(definition, old)) != outline(old):
        return None
    code = compiled(transformed(definition), old)
    cells = dict(zip(old.co_freevars, original.__closure__ or (), strict=True))
    closure = tuple(cells[name] if name in cells else CellType(RUNTIME[name]) for name in code.co_freevars)
    new = FunctionType(code, original.__globals__, original.__name__, original.__defaults__, closure)
    new.__kwdefaults__ = original.__kwdefaults__
    functools.update_wrapper(new, original)
    return new


def function(original: Function) -> Function:
    """Marks a helper that has run-time loops or branches of its own.

    One whose source cannot be read stays as it is, and is an error only if it meets a run-time loop or condition.
    """
    marked: Any = original
    if isinstance(marked, MethodType):
        marked = MethodType(function(marked.__func__), marked.__self__)
    elif isinstance(marked, FunctionType) and RUNTIME.keys().isdisjoint(marked.__code__.co_freevars):
        marked = rewritten(marked) or marked
    return marked
