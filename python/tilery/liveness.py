"""Which names the statements of a function assign, and which of them it may read later.

A name that is wrongly taken for dead is unbound rather than carried, so a slip here is an error and no wrong result.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

Names = frozenset[str]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
SCOPES = (*FUNCTIONS, ast.ClassDef)
NONE: Names = frozenset()
NAME_FIELDS: dict[type, str] = {
    ast.Name: "id",
    ast.alias: "asname",
    ast.MatchMapping: "rest",
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler), "name"),
    **dict.fromkeys((ast.MatchAs, ast.MatchStar), "name"),
}
"""The nodes that can bind a name, and the field that has it."""
Fact = TypeVar("Fact")


def kept_on_node(compute: Callable[[Any], Fact]) -> Callable[[Any], Fact]:
    """Each loop and branch around a node asks about it again. The answer is of the node before it was rewritten."""
    key = f"_{compute.__name__}"
    return lambda node: vars(node)[key] if key in vars(node) else vars(node).setdefault(key, compute(node))


@kept_on_node
def children(node: ast.AST) -> list[ast.AST]:
    return [] if isinstance(node, ast.Name | ast.Constant) else list(ast.iter_child_nodes(node))


@kept_on_node
def all_nodes(node: ast.AST) -> list[ast.AST]:
    return [node, *chain.from_iterable(map(all_nodes, children(node)))]


@kept_on_node
def nodes_in_scope(node: ast.AST) -> list[ast.AST]:
    below = [node.iter, *node.ifs] if isinstance(node, ast.comprehension) else children(node)
    return [node] if isinstance(node, SCOPES) else [node, *own_nodes(below)]


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, but for what lies inside another scope or is a comprehension's variable."""
    return chain.from_iterable(map(nodes_in_scope, nodes))


def bound_name(node: Any) -> str | None:
    if type(node) not in NAME_FIELDS or isinstance(getattr(node, "ctx", None), ast.Load):
        return None
    name = getattr(node, NAME_FIELDS[type(node)])
    return name or node.name.partition(".")[0] if isinstance(node, ast.alias) else name


def assigned(nodes: Iterable[ast.AST]) -> Names:
    return frozenset(filter(None, map(bound_name, own_nodes(nodes))))


def assigned_in_order(nodes: Iterable[ast.AST]) -> tuple[str, ...]:
    """The order of the text, in which C++ carries its variables too."""
    places = [(node.lineno, node.col_offset, name) for node in own_nodes(nodes) if (name := bound_name(node))]  # type: ignore[attr-defined]
    return tuple(dict.fromkeys(name for _, _, name in sorted(places)))


def only_updated(nodes: Iterable[ast.AST]) -> Names:
    below = list(own_nodes(nodes))
    targets = [node.target for node in below if isinstance(node, ast.AugAssign)]
    return assigned(targets) - set(filter(None, (bound_name(node) for node in set(below) - set(targets))))


@kept_on_node
def used(node: ast.AST) -> Names:
    """The names of the enclosing function that a node reads."""
    match node:
        case ast.Name(ctx=ast.Store()) | ast.Constant():
            return NONE
        case ast.Name(id=name):
            return frozenset([name])
    names = NONE.union(*map(used, children(node)))
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return names | {name}
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return names - assigned(part.target for part in node.generators) | used(node.generators[0].iter)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            body = node.body if isinstance(node.body, list) else []
            parameters = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
            return names - parameters - (assigned(body) - nonlocals(body)) | used(node.args)
    return names


def nonlocals(body: list[ast.stmt]) -> Names:
    return frozenset(name for node in own_nodes(body) if isinstance(node, ast.Nonlocal) for name in node.names)


class Liveness:
    def __init__(self, body: list[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}  # For a loop, at the start of its else.
        self.inside: dict[ast.stmt, Names] = {}  # What an iteration may read before it assigns.
        # Another function may read these at any time.
        self.shared = nonlocals(body).union(*(used(node) for node in own_nodes(body) if isinstance(node, SCOPES)))
        self.before_all(body, NONE, NONE)

    def before_all(self, statements: list[ast.stmt], live: Names, at_jump: Names) -> Names:
        for statement in reversed(statements):
            live = self.before(statement, live, at_jump)
        return live

    def before(self, node: ast.stmt, live: Names, at_jump: Names) -> Names:
        """`at_jump` is what is live where a break or a continue leads."""
        self.after[node] = live | self.shared
        match node:
            case ast.If():
                return used(node.test).union(
                    *(self.before_all(side, live, at_jump) for side in (node.body, node.orelse))
                )
            case ast.For() | ast.While():
                head, target = (node.iter, assigned([node.target])) if isinstance(node, ast.For) else (node.test, NONE)
                if node not in self.inside:
                    self.inside[node] = (self.before_all(node.body, NONE, NONE) | self.shared) - target
                self.after[node] |= self.before_all(node.orelse, live, at_jump)
                around = self.after[node] | self.inside[node] | (used(head) if isinstance(node, ast.While) else NONE)
                self.before_all(node.body, around, around)
                return around | used(head)
            case ast.With():
                return self.before_all(node.body, live, at_jump).union(*map(used, node.items))
            case ast.Try() | ast.TryStar() | ast.Match():
                live |= used(node) | at_jump
                for part in [node, *getattr(node, "handlers", []), *getattr(node, "cases", [])]:
                    for block in ("body", "orelse", "finalbody"):
                        self.before_all(getattr(part, block, []), live, at_jump)
                return live
            case ast.Break() | ast.Continue():
                return at_jump
            case ast.Assign(targets=targets):
                return live - assigned(targets) | used(node)
            case ast.AnnAssign(target=target_node, value=ast.expr()):
                return live - assigned([target_node]) | used(node)
        return live | used(node)
