"""Draws the text of small kernels, which NumPy can run too."""

import random
import types

import numpy as np

ROWS, WIDTH = 5, 3
VECTORS, INTEGERS = ["a", "b", "c"], ["p", "q"]

NUMPY = types.SimpleNamespace(
    loop=range,
    tiles=lambda n, size: [slice(start, min(start + size, n)) for start in range(0, n, size)],
    Int=int,
    Bool=bool,
    min=min,
    max=max,
    clone=np.copy,
    maximum=np.maximum,
    where=np.where,
    sum=lambda x, dim=None: np.sum(x, axis=dim),
    function=lambda function: function,
)
"""What `tl` stands for when the text runs on real arrays."""

HEAD = """\
@tl.function
def helper(v, count):
    for step in tl.loop(count % 3):
        if step == 1:
            v = v * 2
        v = v + step
    return v + 0, count + 1

def kernel(x, out, n, m):
    a, b, c = x[0] + 0, x[1] + 1, x[2] * 2
    p, q, flag = tl.Int(1), n + 0, tl.Bool(False)
"""


class Writer:
    """All values are integers, so results must be equal. With `aliases`, names also share tensors and memory."""

    def __init__(self, seed, aliases):
        self.random = random.Random(seed)
        self.aliases = aliases
        self.names = 0

    def one_of(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def integer(self, known, depth=1):
        def leaf():
            return self.random.choice([*INTEGERS, "n", "m", "2", "-1", *known, *known])

        def inner():
            return self.integer(known, depth - 1)

        if depth == 0:
            return leaf()
        return self.one_of(
            leaf,
            lambda: f"({inner()} {self.one_of('+', '-', '*')} {inner()}) % 7",
            lambda: f"{inner()} // 2",
            lambda: f"tl.{self.one_of('min', 'max')}({inner()}, {inner()})",
            lambda: f"{self.one_of(*VECTORS)}[{self.one_of(0, 1, -1)}].item() % 5",
            lambda: f"({inner()} if {self.condition(known, 0)} else {inner()})",
            lambda: f"({inner()} {self.one_of('and', 'or')} {inner()})",
        )

    def row(self, known):
        return self.one_of("0", "-1", lambda: f"({self.integer(known, 0)}) % {ROWS}")

    def condition(self, known, depth=1):
        def number():
            return self.integer(known, 0)

        simple = [
            lambda: f"{number()} {self.one_of('<', '<=', '==', '!=', '>', '>=')} {number()}",
            lambda: f"({number()} + {number()}) % 2",
            lambda: f"{number()} < {number()} <= {number()}",
            lambda: f"{self.one_of(*VECTORS)}[1] % 3 > 0",
            "flag",
        ]
        compound = [
            lambda: f"({self.condition(known, 0)} {self.one_of('and', 'or')} {self.condition(known, depth - 1)})",
            lambda: f"not ({self.condition(known, depth - 1)})",
            lambda: f"(0 <= {(i := number())} and {i} < {ROWS} and x[{i}, 0] > 0)",  # Out of range, unless it stops.
            self.one_of("True", "False"),
        ]
        return self.one_of(*simple, *(compound if depth else []))

    def operand(self, known):
        return self.one_of(*VECTORS, lambda: f"x[{self.row(known)}]", lambda: f"out[{self.row(known)}]")

    def vector(self, known):
        """A new tensor."""
        a, b = self.operand(known), self.operand(known)
        return self.one_of(
            f"{a} + {b}",
            f"({a} * 3 - {b}) % 101",
            f"tl.maximum({a}, {b})",
            f"tl.clone({a})",
            f"{a}[::-1] + 1",
            lambda: f"{a} + {self.integer(known)}",
            lambda: f"({a} + 1 if {self.condition(known)} else {b} - 1)",
        )

    def simple_statement(self, known):
        v, w = self.random.sample(VECTORS, 2)
        i, j = self.random.sample(INTEGERS, 2)
        sharing = [f"{v} = {w}", f"{v}, {w} = {w}, {v}", f"{v} = out[{self.row(known)}]"] if self.aliases else []
        return self.one_of(
            lambda: f"{v} = {self.vector(known)}",
            lambda: f"{v} {self.one_of('+=', '-=')} {self.vector(known)}",
            lambda: f"{v}, {w} = {w} + 0, {self.vector(known)}",
            lambda: f"out[{self.row(known)}] {self.one_of('=', '+=')} {self.vector(known)}",
            lambda: f"out[{self.one_of('1:3', '::2', ':-3')}] += {self.vector(known)}",
            lambda: f"{i} {self.one_of('= tl.Int', '+= ')}({self.integer(known)})",
            lambda: f"{i}, {j} = {j}, {i}",
            lambda: f"flag = tl.Bool(not {self.condition(known)})",
            lambda: f"temporary = {self.vector(known)}; {v} = temporary - {w}",
            lambda: f"temporary = {self.integer(known)}; {i} = temporary + n",
            lambda: f"{v}, {i} = helper({w}, {j})",
            *sharing,
        )

    def block(self, known, depth):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(known, depth)]
        return ["    " + line for line in lines]

    def statement(self, known, depth):
        kind = self.one_of("simple", "simple", "loop", "loop", "tiles", "unrolled", "if", "if") if depth else "simple"
        index = self.fresh("i")
        if kind == "loop":
            bounds = self.one_of("n", "m", "1, n", "0, m + 2, 2", lambda: f"({self.integer(known)}) % 4")
            return [f"for {index} in tl.loop({bounds}):", *self.block([*known, index], depth - 1)]
        if kind == "tiles":
            v = self.one_of(*VECTORS)
            first = self.one_of(f"{v} = {v} + tl.sum(x[{index}], 0)", f"out[{index}] += x[{index}] + {v}")
            body = self.block([*known, f"{index}.start", f"{index}.stop"], depth - 1)
            return [f"for {index} in tl.tiles({self.one_of('n', ROWS)}, 2):", f"    {first}", *body]
        if kind == "unrolled":
            jump = [f"    if {index} == 1:", f"        {self.one_of('break', 'continue')}"]
            return [f"for {index} in range(3):", *jump, *self.block([*known, index], depth - 1)]
        if kind == "if":
            lines = [f"if {self.condition(known)}:", *self.block(known, depth - 1)]
            if self.one_of(False, False, True):
                lines += [f"elif {self.condition(known)}:", *self.block(known, depth - 1)]
            return lines + self.one_of([], lambda: ["else:", *self.block(known, depth - 1)])
        return [self.simple_statement(known)]

    def text(self):
        # Some results are left out, so that variables die at different places.
        results = [name for name in ("a", "b", "c", "p", "q", "flag") if self.random.random() < 0.7]
        body = [*self.block([], 3), *self.block([], 1), f"    return {', '.join([*results, 'x[0]'])},"]
        return HEAD + "\n".join(body) + "\n"
