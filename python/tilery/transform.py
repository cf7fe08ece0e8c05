"""Rewrites a function's syntax tree, so that its control flow asks `loops` and `branches` what to do.

    for i in r:      _1 = Loop(r, lambda: (names...), ...)      if c:      _2 = Branch(c, lambda: (names...), ...)
        body    =>   for i in _1:                                   a  =>  if _2.first(): a
                         body                                   else:      if _2.second(): b
                                                                    b      _2.end()

The bodies stay where they are, with their lines. On Python's own values all of it does what Python would.
"""

import ast
from typing import Any, TypeVar

from . import branches, loops
from .liveness import Liveness, Names, all_nodes, assigned_in_order, bound_name, only_updated, own_nodes
from .watch import PREFIX

RUNTIME: dict[str, Any] = {
    PREFIX + helper.__name__: helper
    for helper in (
        loops.Loop,
        branches.Branch,
        branches.assertion,
        branches.chain,
        branches.choose,
        branches.negation,
        branches.refuse_exit,
        branches.short_circuit,
        branches.truth,
    )
}
"""What rewritten code calls. It finds them in its closure."""

Node = TypeVar("Node", bound=ast.AST)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def call(helper: str, *arguments: Any) -> ast.Call:
    return ast.Call(load(PREFIX + helper), [a if isinstance(a, ast.AST) else ast.Constant(a) for a in arguments], [])  # type: ignore[misc]


def deferred(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [ast.arg(name) for name in parameters], None, [], [], None, []), body)


def placed(new: Node, old: ast.stmt | ast.expr) -> Node:
    """Puts all of `new` that has no place yet on the first line of `old`."""
    new.lineno = new.end_lineno = old.lineno  # type: ignore[attr-defined]
    new.col_offset = new.end_col_offset = old.col_offset  # type: ignore[attr-defined]
    return new


def can_defer(node: ast.expr) -> bool:
    """Whether it means the same inside a lambda."""
    return not any(
        isinstance(part, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await)
        or (isinstance(part, ast.Name) and part.id in ("super", "locals"))
        for part in all_nodes(node)
    )


def mentioned(nodes: list[Any]) -> tuple[ast.Lambda, Names]:
    """A lambda that names all that these nodes name, and their attributes."""
    below = [part for node in nodes for part in all_nodes(node)]
    names = {part.id if isinstance(part, ast.Name) else bound_name(part) for part in below}
    attributes = frozenset(part.attr for part in below if isinstance(part, ast.Attribute))
    return deferred(ast.Tuple([load(name) for name in sorted(filter(None, names))], ast.Load())), attributes


class Transform(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        self.liveness = Liveness(function.body)
        self.count = 0
        # The loops and branches around, innermost last: whether each is a loop, and its variable if it has one.
        self.around: list[tuple[bool, str | None]] = []

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(statements, [])).body  # type: ignore[attr-defined]

    def inner_block(self, statements: list[ast.stmt], is_loop: bool, variable: str | None) -> list[ast.stmt]:
        self.around.append((is_loop, variable))
        rewritten = self.block(statements)
        self.around.pop()
        return rewritten

    def begin(self, node: ast.stmt, construct: ast.Call) -> tuple[str, ast.stmt]:
        self.count += 1
        variable = f"{PREFIX}{self.count}"
        return variable, placed(ast.Assign([ast.Name(variable, ast.Store())], construct), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        return transformed(node)

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        parts = [node.target, *node.body]
        needs = self.liveness.inside[node], self.liveness.after[node]
        loop = call(
            "Loop", self.visit(node.iter), *mentioned(parts), assigned_in_order(parts), only_updated(parts), *needs
        )
        variable, start = self.begin(node, loop)
        body, orelse = self.inner_block(node.body, True, variable), self.block(node.orelse)
        return [start, placed(ast.For(node.target, load(variable), body, orelse), node)]

    def visit_While(self, node: ast.While) -> ast.While:
        node.body, node.orelse = self.inner_block(node.body, True, None), self.block(node.orelse)
        return node

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        parts = [*node.body, *node.orelse]
        branch = call(
            "Branch", self.condition(node.test), *mentioned(parts), assigned_in_order(parts), self.liveness.after[node]
        )
        variable, start = self.begin(node, branch)

        def step(name: str) -> ast.Call:
            return ast.Call(ast.Attribute(load(variable), name, ast.Load()), [], [])

        first = ast.If(step("first"), self.inner_block(node.body, False, variable), [])
        second = ast.If(step("second"), self.inner_block(node.orelse, False, variable) or [ast.Pass()], [])
        return [start, *(placed(statement, node) for statement in (first, second, ast.Expr(step("end"))))]

    def leaving(self, node: ast.stmt, left: list[tuple[bool, str | None]]) -> list[ast.stmt]:
        constructs = [load(variable) for _, variable in left if variable]
        guard = placed(ast.Expr(call("refuse_exit", type(node).__name__.lower(), *constructs)), node)
        self.generic_visit(node)
        return [guard, node] if constructs else [node]

    def innermost_loop(self) -> int:
        return max(position for position, (is_loop, _) in enumerate(self.around) if is_loop)

    def visit_Break(self, node: ast.Break) -> list[ast.stmt]:
        return self.leaving(node, self.around[self.innermost_loop() :])

    def visit_Continue(self, node: ast.Continue) -> list[ast.stmt]:
        return self.leaving(node, self.around[self.innermost_loop() + 1 :])

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        return self.leaving(node, self.around)

    def visit_Raise(self, node: ast.Raise) -> list[ast.stmt]:
        return self.leaving(node, [(is_loop, variable) for is_loop, variable in self.around[-1:] if not is_loop])

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        text = ast.unparse(node.test)
        node.test = placed(call("assertion", self.condition(node.test), text), node)
        return node

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters, so that its operands need not be of one kind."""
        if isinstance(node, ast.BoolOp) and can_defer(node):
            return self.short_circuits(node, [placed(call("truth", self.condition(v)), v) for v in node.values])
        return self.visit(node)

    def short_circuits(self, node: ast.BoolOp, operands: list[ast.expr]) -> ast.expr:
        first, *rest = operands
        if not rest:
            return first
        right = deferred(self.short_circuits(node, rest))
        return placed(call("short_circuit", first, isinstance(node.op, ast.And), right), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return self.short_circuits(node, list(map(self.visit, node.values))) if can_defer(node) else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return placed(call("negation", self.condition(node.operand)), node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not can_defer(node):
            return node
        sides = deferred(self.visit(node.body)), deferred(self.visit(node.orelse))
        return placed(call("choose", self.condition(node.test), *sides), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1 or not can_defer(node):
            return self.generic_visit(node)
        links = [
            ast.Tuple(
                [deferred(ast.Compare(load("a"), [op], [load("b")]), "a", "b"), deferred(self.visit(right))], ast.Load()
            )
            for op, right in zip(node.ops, node.comparators, strict=True)
        ]
        return placed(call("chain", self.visit(node.left), *links), node)


def transformed(function: ast.FunctionDef) -> ast.FunctionDef:
    """A generator stays as it is: its caller's code would run inside its loops, unseen."""
    if not any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(function.body)):
        function.body = Transform(function).block(function.body)
    return function
