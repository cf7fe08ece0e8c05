import numpy as np
import pytest
from support import refused

import tilery as tl

X = np.arange(120, dtype=np.float32).reshape(4, 5, 6)
s = np.s_
# fmt: off
KEYS = [
    s[1], s[-1], s[1, -2, 3], s[...], s[()], s[..., 2], s[1:3], s[-3:-1], s[-9:9], s[3:1], s[:, ::2], s[1, 1::3, -4::2],
    s[::-1], s[:, 3:0:-2], s[..., -2:-9:-1], s[:, :1:-1, 9::-4], s[None], s[:, None, 2], s[..., None],
    s[None, 1, None, ::2], s[np.int64(2), np.int32(1):],
]
# fmt: on


@pytest.mark.parametrize("dims", [(), ("a", "b", "c")], ids=["static", "dynamic"])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_views_and_stores_are_numpys(key, dims):
    def kernel(x, out, more):
        out[key] = x[key] * 2
        more[key] += 1
        part = more[key]
        part *= x[key]
        return x[key]

    out, more, expected, expected_more = -X, X + 1, -X, X + 1
    got = tl.jit(kernel, x=tl.input(*dims), out=tl.inout(*dims), more=tl.inout(*dims))(X, out, more)
    expected[key] = X[key] * 2
    expected_more[key] = (expected_more[key] + 1) * X[key]
    np.testing.assert_array_equal(got, X[key], strict=True)
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(more, expected_more)


def test_an_update_stores_only_to_writable_memory():
    @tl.jit(x=tl.input())
    def kernel(x, out):
        scratch = tl.empty([5, 6])
        scratch[...] = 0
        for i in tl.loop(4):
            scratch += x[i]
            out += 1
        x += scratch
        return x

    x, out = X.copy(), np.zeros(2, np.int32)
    np.testing.assert_array_equal(kernel(x, out), X + X.sum(0))
    np.testing.assert_array_equal(x, X)
    np.testing.assert_array_equal(out, [4, 4])


def test_a_view_shows_later_stores_and_a_clone_does_not():
    @tl.jit
    def kernel(x):
        window, strided, value = x[0], x[::2], tl.clone(x[0])
        x[0] = 10
        return window + value, strided

    total, strided = kernel(np.array([1, 2, 3], np.float32))
    assert (total, strided.tolist()) == (11, [10, 3])


def test_shapes_bounds_and_explicit_views():
    @tl.jit(x=tl.input("n", tl.STATIC), out=tl.output("n", tl.DYNAMIC))
    def kernel(x, out):
        assert isinstance(x.shape[0], tl.Int) and x.shape[1] == 6 and x.dtype == np.float32 and x.T.ndim == 2
        for rows in tl.tiles(x.shape[0], 2):
            assert x[rows].shape == (2, 6)
            tile = tl.view(x, [2, 6], [rows.start, 0])
            tl.assemble(tile * tile.valid_shape[0], [rows.start, 0], out)

    out = np.zeros_like(X[0])
    kernel(X[0], out)
    np.testing.assert_array_equal(out, X[0] * [[2], [2], [2], [2], [1]])


def test_bad_indices_are_refused():
    refused(lambda x: x[4], X, says="index 4 is out of range", at="x[4]")
    refused(lambda x: x[-5], X, says="out of range")
    refused(lambda x, n: x[n], X, -1, says="index -1 is out of range")
    refused(lambda x: x[0, 0, 0, 0], X, says="4 entries, but the tensor has rank 3")
    refused(lambda x: x[::0], X, says="a constant other than 0")
    refused(lambda x: x[x > 0], X, says="tl.index_select")
    refused(lambda x: x[1.0], X, says="an integer is needed")
    refused(tl.jit(lambda x: x.__setitem__(0, 1), x=tl.input()), X, says="which is an input")
    refused(tl.jit(lambda out: out + 1, out=tl.output()), X.copy(), says=r"out\[...\] = ")
