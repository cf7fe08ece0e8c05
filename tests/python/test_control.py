import itertools
import types

import numpy as np
import pytest
from support import in_cell, refused

import tilery as tl

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def test_a_loop_carries_a_value_through_a_branch(random):
    @tl.jit
    def smooth(x, y, decay):
        state = tl.full([x.shape[1]], 0.0)
        for t in tl.loop(x.shape[0]):
            if t % 100 == 0:
                state = state * 0
            state = state * decay + x[t]
            y[t] = state
        return state

    x, y = random(250, 16), np.empty((250, 16), np.float32)
    for decay in (0.9, 0.5):
        last = smooth(x, y, decay)
        expected = x.copy()
        for t in range(250):
            expected[t] += expected[t - 1] * decay if t % 100 else 0
        np.testing.assert_allclose(y, expected, atol=1e-5)
        np.testing.assert_array_equal(last, y[-1])
    assert smooth.compile_count() == 1


def test_a_reused_name_is_not_carried():
    @tl.jit
    def kernel(x, out):
        tile = tl.sum(x)
        for rows in tl.tiles(4, 3, parallel=True, name="rows"):
            tile = x[rows] * 2
            out[rows] = tile

    out = np.zeros_like(X)
    kernel(X, out)
    np.testing.assert_array_equal(out, X * 2)
    assert "rows" in kernel.explain(X, out)


def test_python_values_give_ordinary_python():
    @tl.jit
    def kernel(x, mode):
        parts, k = [], 0
        while True:
            k += 1
            if k > 2:
                break
            parts.append(x * k)
        if mode == "first" or not parts:
            return parts[0]
        return sum(parts) if (n := len(parts)) and 0 < n < 3 else None

    np.testing.assert_array_equal(kernel(X, "first"), X)
    np.testing.assert_array_equal(kernel(X, "all"), X * 3)


def test_branches_choose_numbers_and_tuples():
    @tl.jit
    def kernel(x, n):
        scale = 0.5
        if n > 0:
            scale, row = 2.0, 1
        else:
            row = 2
        a, b = (x[0], x[row]) if n % 2 else (x[row], x[0])
        return (a - b) * scale

    for n, factor in [(1, -6), (2, 6), (-1, -3), (0, 3)]:
        np.testing.assert_array_equal(kernel(X, n), [factor] * 3)


def test_helpers_methods_and_kernels_can_be_called():
    class Model:
        @tl.function
        def total(self, x):
            result = tl.zeros([3])
            for i in tl.loop(4):
                result += x[i]
            return result

    twice = tl.jit(lambda x: x * 2)

    @tl.jit
    def kernel(x):
        def nested(v):
            for _ in tl.loop(2):
                v = v + 1
            return v

        return nested(twice(Model().total(x)))

    np.testing.assert_array_equal(kernel(X), X.sum(0) * 2 + 2)


def test_statements_that_leave_a_run_time_body_are_refused():
    def breaks(x, n):
        for i in tl.loop(4):
            if i == n:
                break

    def continues(x, n):
        for i in range(4):
            if i == n:
                continue

    def returns(x, n):
        if n > 0:
            return x
        return -x

    def raises(x, n):
        if n > 0:
            raise ValueError("positive")

    def repeats(x, n):
        while n > 0:
            n = n - 1

    def catches(x, n):
        try:
            for i in tl.loop(n):
                x = x + {}[i.constant]
        except KeyError:
            return x

    refused(breaks, X, 1, says="break cannot leave", at="break")
    refused(continues, X, 1, says="continue cannot leave", at="continue")
    refused(returns, X, 1, says="return cannot leave", at="return x")
    refused(raises, X, 1, says="use tl.require", at="raise")
    refused(repeats, X, 1, says="while", at="while")
    refused(catches, X, 1, says="an exception left this run-time loop", at="for")


def test_a_python_number_that_a_loop_changes_is_refused():
    def counts(x):
        count = 0
        for _ in tl.loop(4):
            count += 1
        return x * count

    def overwrites(x, n):
        seen = 0
        for _ in tl.loop(n):
            seen = 1
        return x * seen

    def reads_the_index(x, n):
        for i in tl.loop(n):
            last = x[i]
        return last

    def reads_one_side(x, n):
        if n > 0:
            y = x
        return y

    refused(counts, X, says=r"count holds Python's int.*tl.Int\(0\)", at="for")
    refused(overwrites, X, 0, says="seen holds Python's int", at="return")
    refused(reads_the_index, X, 1, says="last is set only in the run-time loop", at="return")
    refused(reads_one_side, X, 1, says="y is a Tensor on one side.*unset on the other", at="return")


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value

    def add(self, v):
        self.value = self.value + v


calls = 0


def count_call(*_):
    global calls
    calls += 1


def with_closure(x):
    def add(v):
        nonlocal x
        x = x + v

    return add


CHANGES = {
    "append": (lambda x: [], lambda state, v: state.append(v)),
    "element": (lambda x: [x], lambda state, v: state.__setitem__(0, state[0] + v)),
    "nested": (lambda x: ({"n": [0]},), lambda state, v: state[0]["n"].__setitem__(0, 1)),
    "attribute": (lambda x: types.SimpleNamespace(t=x), lambda state, v: setattr(state, "t", state.t + v)),
    "slot": (Slotted, lambda state, v: state.add(v)),
    "set": (lambda x: set(), lambda state, v: state.add(1)),
    "array": (lambda x: np.zeros(2), lambda state, v: state.fill(1)),
    "iterator": (lambda x: enumerate([1, 2, 3]), lambda state, v: next(state)),
    "counter": (lambda x: itertools.count(), lambda state, v: next(state)),
    "generator": (lambda x: (k for k in range(9)), lambda state, v: next(state)),
    "closure": (with_closure, lambda state, v: state(v)),
    "global": (lambda x: None, count_call),
}


@pytest.mark.parametrize("name", CHANGES)
def test_python_state_that_a_run_time_body_changes_is_refused(name):
    make, change = CHANGES[name]

    def loops(x, n):
        state = make(x[0])
        for i in tl.loop(n):
            change(state, x[i])

    def branches(x, n):
        state = make(x[0])
        if n > 0:
            change(state, x[0])

    def skips(x, n):
        state = make(x[0])
        return n > 0 and change(state, x[0])

    refused(loops, X, 2, says="this run-time loop changes", at="for")
    refused(branches, X, 2, says="this run-time branch changes", at="if")
    refused(skips, X, 2, says="this run-time branch changes", at="return")


def test_an_unmarked_helper_with_a_loop_is_refused():
    refused(lambda x: unmarked(x), X, says="@tl.function", at="tl.loop")
    refused(lambda x: [x[i] for i in tl.loop(4)], X, says="comprehension")


def unmarked(x):
    for _ in tl.loop(3):
        x = x + 1
    return x


def test_two_names_for_one_tensor_are_refused_where_numpy_would_differ():
    def shares(x):
        a = b = x * 2
        a += 1
        return a + b

    def carries_a_view(x, n):
        row = x[0]
        for i in tl.loop(n):
            row = x[i]
        x[...] = 0
        return row

    def reads_in_the_next_iteration(x, out):
        first = total = x[0] * 2
        for i in tl.loop(4):
            out[i] = first
            total += 1

    refused(reads_in_the_next_iteration, X, X.copy(), says="under another name", at="out[i] = first")
    refused(shares, X, says="under another name", at="return")
    refused(carries_a_view, X.copy(), 2, says="tl.clone", at="def")


def test_a_state_is_carried_from_memory_and_stored_back():
    @tl.jit
    def kernel(x, memory, n):
        state = memory
        for i in tl.loop(n):
            state = state + x[i]
        memory[...] = state
        return state

    memory = np.ones(3, np.float32)
    for n, expected in [(0, [1, 1, 1]), (2, [4, 6, 8])]:
        assert kernel(X, memory, n).tolist() == memory.tolist() == expected


def test_a_value_cannot_outlive_its_trace():
    kept = []
    tl.jit(lambda x: kept.append(x * 2))(X)
    refused(lambda x: x + kept[0], X, says="after its kernel's trace has ended")
    with pytest.raises(tl.Error, match="outside its trace"):
        tl.zeros([2])


def test_checks_run_with_the_kernel():
    @tl.jit
    def kernel(x, n):
        assert n >= 0
        tl.require(n < 4, "{} has no row {}", "x", n)
        return x[n]

    np.testing.assert_array_equal(kernel(X, 3), X[3])
    refused(kernel, X, -1, says="assert n >= 0 fails", at="assert")
    refused(kernel, X, 7, says="x has no row 7", at="tl.require")


LOOPING = "@tl.jit\ndef kernel(x):\n    for i in tl.loop(3):\n        x = x + i\n    return x\n"


def test_a_notebook_cell_works():
    np.testing.assert_array_equal(in_cell(LOOPING, "<cell 1>", {"tl": tl})["kernel"](X), X + 3)


def test_without_source_only_run_time_control_flow_is_refused():
    namespace = {"tl": tl}
    exec(LOOPING + "@tl.jit\ndef plain(x):\n    for i in range(3):\n        x = x + i\n    return x\n", namespace)
    np.testing.assert_array_equal(namespace["plain"](X), X + 3)
    with pytest.raises(tl.Error, match="<string>:3: .*whose source can be read"):
        namespace["kernel"](X)


def test_a_file_that_was_edited_since_its_import_is_not_trusted(tmp_path):
    path, namespace = tmp_path / "edited.py", {"tl": tl}
    path.write_text(LOOPING.replace("loop(3)", "loop(2)"))
    exec(compile(LOOPING, str(path), "exec"), namespace)
    with pytest.raises(tl.Error, match="whose source can be read"):
        namespace["kernel"](X)
