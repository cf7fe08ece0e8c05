"""Arguments, results, constants and captured values."""

import gc
import types
import weakref

import numpy as np
import pytest
from support import refused

import tilery as tl

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def copy(x, out):
    out[...] = x


class Foreign:
    """An array that has nothing but DLPack's first protocol."""

    def __init__(self, array, device=1):
        self.array, self.device_type = array, device

    def __dlpack__(self):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.device_type, 0


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "int32", "int8", "uint8", "bool"])
def test_arrays_are_used_in_place_and_results_are_writable(dtype):
    x, out = X.astype(dtype)[::-1].T, np.zeros((3, 8), dtype)
    x.flags.writeable = False
    tl.jit(copy)(x, Foreign(out[:, ::2]))
    np.testing.assert_array_equal(out[:, ::2], x)
    for array in (x, x[:0], np.array(1, dtype)):
        result = tl.jit(lambda x: x)(array)
        np.testing.assert_array_equal(result, array, strict=True)
        assert result.flags.writeable and not np.shares_memory(result, array)


def test_numbers_are_not_compiled_in_but_other_values_are():
    @tl.jit
    def kernel(x, n, scale=2.0, *, negate=False, dtype=None):
        y = x[n] * (-scale if negate else scale)
        return y if dtype is None else tl.cast(y, dtype)

    np.testing.assert_array_equal(kernel(X, 1), X[1] * 2)
    np.testing.assert_array_equal(kernel(X, np.int64(2), scale=np.float32(3)), X[2] * 3)
    assert kernel.compile_count() == 1
    np.testing.assert_array_equal(kernel(X, 1, negate=True), X[1] * -2)
    assert [kernel(X, 0, dtype=dtype).dtype for dtype in (tl.i32, np.int32, np.dtype("int32"))] == [np.int32] * 3
    assert kernel.compile_count() == 3


def test_lists_and_the_shapes_of_results():
    total = tl.jit(lambda parts, *more: sum([*parts, *more]), parts=tl.input("n", 3))
    np.testing.assert_array_equal(total([X, X], X), X * 3)
    np.testing.assert_array_equal(total((X[:2],)), X[:2])
    refused(total, [X, X[:2]], says=r"the extent n is 4 in argument parts\[0\] but 2 in argument parts\[1\]")
    assert tl.jit(copy)(X, X.copy()) is None
    assert [type(tl.jit(f)(X)) for f in (lambda x: (x,), lambda x: [x, x])] == [tuple, tuple]


def test_bad_arguments_are_named():
    kernel, out = tl.jit(copy), X.copy()
    frozen = np.broadcast_to(X, X.shape)
    refused(kernel, X.astype(float), out, says=r"argument x: it is float64 \(f64\).*astype\(np.float32\)")
    refused(kernel, X.astype(">f4"), out, says="argument x: it is >f4")
    refused(kernel, Foreign(X, device=2), out, says="argument x: it is on a GPU")
    refused(kernel, {}, out, says="argument x: a dict is no array")
    refused(kernel, 2**70, out, says="argument x: it does not fit 64 bits")
    refused(kernel, np.zeros((1,) * 9, np.float32), out, says="argument x: .*rank 9")
    refused(kernel, np.zeros(9, np.uint8)[1:].view(np.float32), out, says="argument x: ")
    refused(kernel, X, frozen, says="the output out is a read-only array")
    refused(kernel, out[:3], out[1:], says="the output out overlaps argument x")
    refused(kernel, X, says=r"takes 2 arguments \(x, out\), but got 1")
    refused(tl.jit(copy, out=tl.output()), X, 1.0, says="argument out must be an array")
    endless = []
    endless.append(endless)
    refused(kernel, endless, out, says="nested more than 8 deep")
    with pytest.raises(tl.Error, match="has no parameter y"):
        tl.jit(copy, y=tl.input())
    with pytest.raises(tl.Error, match="a dim is a number"):
        tl.input(1.5)


def test_pytorch_tensors(torch):
    twice = tl.jit(lambda x, y: x + y)
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        parameter = torch.nn.Parameter(torch.arange(6, dtype=dtype).reshape(2, 3).T)
        for _ in range(2):  # PyTorch's first tensor takes another way in than later ones.
            assert torch.equal(twice(parameter, parameter), parameter.detach() * 2)
    assert isinstance(twice(X, torch.ones(3)), torch.Tensor)
    assert twice(torch.ones(0), 1.0).shape == (0,)
    assert tl.jit(lambda x, dtype: tl.cast(x, dtype))(torch.ones(2), torch.bfloat16).dtype == torch.bfloat16
    refused(twice, torch.ones(2, dtype=torch.float64), 1, says=r"argument x: .*to\(torch.float32\)")
    refused(twice, torch.ones(2, device="meta"), 1, says="argument x: it is on meta")
    refused(twice, torch.ones(2).to_sparse(), 1, says="argument x: ")
    refused(twice, torch.ones(2, dtype=torch.complex64).conj().imag, 1, says="resolve_neg")
    refused(lambda x: tl.cast(x, tl.bf16), X, says="NumPy lacks")


def project_kernel():
    return tl.jit(lambda x, w: x @ (w * 2), w=tl.constant())


def test_a_constant_is_packed_once_until_it_is_marked():
    project, w = project_kernel(), np.ones((3, 40), np.float32)
    first = project(X, w)
    w[...] = 2
    np.testing.assert_array_equal(project(X, w), first)
    tl.mark_changed(w[:1])
    np.testing.assert_array_equal(project(X, w), first * 2)
    tl.jit(copy)(3.0, w)
    np.testing.assert_array_equal(project(X, w), first * 3)
    watch = weakref.ref(w)
    del w
    assert watch() is None


def test_a_new_constant_at_an_old_address_is_packed_anew():
    project, memory = project_kernel(), np.zeros((3, 40), np.float32)
    for value in (1, 2, 3):
        memory[...] = value
        np.testing.assert_array_equal(project(X, memory.view()), X @ memory * 2)


def test_pytorch_constants_follow_their_version_and_storage(torch):
    project, x = project_kernel(), torch.ones(4, 3)
    w = torch.nn.Parameter(torch.ones(3, 40))
    assert project(x, w)[0, 0] == 6
    with torch.no_grad():
        w.mul_(2)
    assert project(x, w)[0, 0] == 12
    for value in range(3, 9):
        w.data = torch.zeros(1)
        w.data = torch.full((3, 40), float(value))
        assert project(x, w)[0, 0] == 6 * value
    w.data.fill_(1)
    tl.mark_changed(w)
    assert project(x, w)[0, 0] == 6
    with torch.inference_mode():
        assert project(x, torch.ones(3, 40))[0, 0] == 6


SCALE = 2.0
SETTINGS = types.SimpleNamespace(shifts={"up": [1]})


class Config:
    bias = 0


def scaled(x):
    return x * SCALE


def test_a_changed_captured_number_gives_a_new_variant(monkeypatch):
    offset, table, config = 0, np.zeros(2), Config()
    kernel = tl.jit(lambda x: scaled(x) + offset + SETTINGS.shifts["up"][0] + config.bias + table[1])
    one = np.ones((), np.float32)
    assert (kernel(one), kernel(one), kernel.compile_count()) == (3, 3, 1)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert kernel(one) == 4
    offset = 10
    assert kernel(one) == 14
    monkeypatch.setitem(SETTINGS.shifts, "up", [2])
    assert kernel(one) == 15
    monkeypatch.setattr(Config, "bias", 100)
    assert kernel(one) == 115
    config.bias = 200
    assert kernel(one) == 215
    table[1] = 1000
    assert kernel(one) == 1215
    monkeypatch.setitem(globals(), "SCALE", float("3"))
    assert (kernel(one), kernel.compile_count()) == (1215, 7)


def test_a_number_from_a_captured_pytorch_tensor_is_watched(torch):
    scale = torch.ones(())
    kernel = tl.jit(lambda x: x * float(scale))
    assert kernel(2.0) == 2
    scale += 2
    assert kernel(2.0) == 6


def test_a_kernel_is_collected():
    def make():
        kernel = tl.jit(lambda x: x * len(kernel.name))
        kernel(X)
        return weakref.ref(kernel)

    watch = make()
    gc.collect()
    assert watch() is None


def test_a_queued_launch_keeps_its_arrays():
    kernel, stream = tl.jit(lambda x: x @ x), tl.Stream()
    watches, results = [], []
    for value in range(8):
        x = np.full((200, 200), value, np.float32)
        watches.append(weakref.ref(x))
        results.append(kernel.launch(stream, x))
        del x
    stream.synchronize()
    assert [result[-1, -1] for result in results] == [200 * value**2 for value in range(8)]
    assert stream.query() and all(watch() is None for watch in watches)
    tl.jit(lambda x, n: x[n]).launch(stream, X, 9)
    with pytest.raises(tl.Error, match="index 9 is out of range"):
        stream.synchronize()
