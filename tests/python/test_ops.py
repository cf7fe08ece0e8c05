"""Each op of the table, through its Python function, against NumPy or PyTorch."""

import ast
import inspect
import math
import operator
from pathlib import Path

import numpy as np
import pytest
from support import refused

import tilery as tl

generator = np.random.default_rng(1)
A, B = generator.uniform(-2, 2, (2, 4, 6)).astype(np.float32)
POSITIVE, ROW = np.abs(A) + 0.5, B[0]
M, N = generator.integers(-20, 20, (4, 6), np.int32), generator.integers(1, 5, (4, 6), np.int32)
ODD = np.array([0, np.nan, np.inf, -1], np.float32)
PICKS, PLACES = np.array([2, 0, 3]), np.argsort(B, 1)
Q, K, V = generator.uniform(-1, 1, (3, 1, 2, 5, 8)).astype(np.float32)


def named(names, *args, **keywords):
    return {name: (args, keywords) for name in names.split()}


AS_IN_PYTORCH = {
    **named("abs neg sign relu ceil floor round trunc reciprocal exp exp2 expm1 sin cos tanh erf sigmoid silu", A),
    **named("sqrt rsqrt log log2 log1p", POSITIVE),
    **named("isnan isinf isfinite logical_not", ODD),
    **named("add sub mul div floor_divide remainder fmod maximum minimum lt le gt ge", A, B),
    **named("eq ne logical_and logical_or bitwise_and bitwise_or bitwise_xor", M, N),
    **named("bitwise_not", M),
    **named("pow", POSITIVE, B),
    **named("gelu", A, approximate="tanh"),
    **named("leaky_relu", A, negative_slope=0.2),
    **named("where", A > 0, A, B),
    **named("clamp", A, min=-1, max=0.5),
    **named("sum prod mean amax amin var argmax argmin", A, dim=1, keepdim=True),
    **named("cumsum softmax log_softmax unsqueeze", A, dim=0),
    **named("sort", A, descending=True),
    **named("topk", A, k=2),
    **named("reshape", A, shape=(3, -1)),
    **named("permute", A, dims=(1, 0)),
    **named("transpose", A, dim0=0, dim1=1),
    **named("squeeze", A[:1], dim=0),
    **named("narrow", A, dim=1, start=1, length=3),
    **named("cat", [A, B], dim=1),
    **named("tril triu", A, diagonal=1),
    **named("gather", A, dim=1, index=PLACES),
    **named("scatter", A, dim=1, index=PLACES, src=B),
    **named("index_select", A, dim=0, index=PICKS),
    **named("index_copy index_add", A, 0, PICKS, B[:3]),
    **named("one_hot", PICKS, num_classes=5),
    **named("matmul", A, B.T),
}


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def silu(x):
    return x / (1 + np.exp(-x))


def attention(q, k, v, scale):
    return softmax(q @ k.swapaxes(-1, -2) * scale) @ v


def swiglu_quant(x):
    gated = silu(x[:, 3:]) * x[:, :3]
    scale = np.abs(gated).max(1) / 127
    return np.rint(gated / scale[:, None]).astype(np.int8), scale


def multihead(x, w, bias):
    q, k, v = ((x @ w[:, part] + bias[part]).reshape(2, 2, 2, 3).swapaxes(1, 2) for part in range(3))
    return attention(q, k, v, 1).swapaxes(1, 2).reshape(2, 2, 6)


W = generator.uniform(-1, 1, (6, 3, 6)).astype(np.float32)
EXPERTS = np.array([[1], [0], [2], [0]], np.int32)
CODES = np.array([np.arange(96, 128), np.arange(-127, -95)], np.float32)  # In q8_0 their scale is 1.
Q8_BLOCKS = np.hstack([np.ones((2, 1), np.float16).view(np.uint8), CODES.astype(np.int8).view(np.uint8)])

AS_IN_NUMPY = {
    "shift_left": (tl.shift_left, np.left_shift, M, N),
    "shift_right": (tl.shift_right, np.right_shift, M, N),
    "cast": (lambda x: tl.cast(x, np.int32, rounding="floor"), lambda x: np.floor(x).astype(np.int32), A),
    "bitcast": (lambda x: tl.bitcast(x, tl.i32), lambda x: x.view(np.int32), A),
    "layer_norm": (
        lambda x, w, eps: tl.layer_norm(x, weight=w, eps=eps),
        lambda x, w, eps: (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + eps) * w,
        *(A, ROW, 0.25),
    ),
    "rms_norm": (tl.rms_norm, lambda x: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6), A),
    "expand": (lambda x: tl.expand(x, (2, -1)), lambda x: np.broadcast_to(x, (2, 6)), ROW),
    "repeat": (lambda x: tl.repeat(x, (2, 3)), lambda x: np.tile(x, (2, 3)), A),
    "slice": (lambda x: tl.slice(x, dim=1, start=-5, step=2), lambda x: x[:, -5::2], A),
    "split": (lambda x: tl.split(x, [1, 3]), lambda x: np.split(x, [1]), A),
    "pad": (lambda x: tl.pad(x, [1, 2], value=7), lambda x: np.pad(x, [(0, 0), (1, 2)], constant_values=7), A),
    "full": (lambda v: tl.full([2, 3], v), lambda v: np.full((2, 3), v, np.float32), 1.5),
    "arange": (lambda n: tl.arange(n, start=1, step=2), lambda n: np.arange(1, n, 2), 8),
    "from_list": (lambda: tl.from_list([3, 1]), lambda: np.array([3, 1])),
    "probe": (lambda x: tl.probe(x, "x") or x, lambda x: x, A),
    "ffn": (lambda x, u, d: tl.ffn(x, u, d, "silu"), lambda x, u, d: silu(x @ u) @ d, A, B.T, B),
    "grouped_matmul": (tl.grouped_matmul, lambda x, w: [x[0] @ w[0], x[1] @ w[1]], [A, B], [B.T, A.T]),
    "moe_gating_top_k": (
        lambda x: tl.moe_gating_top_k(x, 2).expert_idx,
        lambda x: np.argsort(-x, 1)[:, :2].astype(np.int32),
        A,
    ),
    "dequant_swiglu_quant": (lambda x: tl.dequant_swiglu_quant(x, quant_mode=1), swiglu_quant, A),
    "moe_init_routing": (
        lambda x, experts: tl.moe_init_routing(x, experts).expanded_x,
        lambda x, experts: x[np.argsort(experts[:, 0], kind="stable")],
        *(A, EXPERTS),
    ),
    "moe_finalize_routing": (tl.moe_finalize_routing, lambda x, rows: x[rows], A, np.array([2, 0, 3, 1], np.int32)),
    "attention": (tl.attention, lambda q, k, v: attention(q, k, v, 1 / math.sqrt(8)), Q, K, V),
    "multihead_matmul": (lambda *args: tl.multihead_matmul(*args, 2), multihead, A.reshape(2, 2, 6), W, B[:3]),
    "quantize": (lambda x: tl.quantize(x, "q8_0"), lambda x: Q8_BLOCKS, CODES),
    "dequantize": (lambda x: tl.dequantize(x, "q8_0"), lambda x: CODES, Q8_BLOCKS),
    "quantized_matmul": (lambda a, b: tl.quantized_matmul(a, b, "q8_0"), lambda a, b: a @ CODES.T, CODES, Q8_BLOCKS),
    "unfold": (lambda x: tl.unfold(x, 1, 3, step=2), lambda x: np.stack([x[:, :3], x[:, 2:5]], 1), A),
    "convolution": (
        lambda x, w: tl.convolution(x, w, stride=(1, 2)),
        lambda x, w: np.einsum("bchwk,nck->bnhw", x.reshape(1, 2, 5, 4, 2), w[:, :, 0]),
        *(Q, A.reshape(6, 2, 1, 2)),
    ),
    "max_pool": (lambda x: tl.max_pool(x, (1, 2)), lambda x: x.reshape(1, 2, 5, 4, 2).max(-1), Q),
    "avg_pool": (lambda x: tl.avg_pool(x, (1, 2)), lambda x: x.reshape(1, 2, 5, 4, 2).mean(-1), Q),
    "rope": (
        tl.rope,
        lambda x, a, b: x * a + np.concatenate([-x[..., 4:], x[..., :4]], -1) * b,
        *(Q, K, V),
    ),
}


def assert_same(got, expected):
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
        return
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)


def test_every_op_has_a_test():
    assert {*AS_IN_PYTORCH, *AS_IN_NUMPY} == set(tl.ops.__all__)


@pytest.mark.parametrize("name", AS_IN_PYTORCH)
def test_op_against_pytorch(torch, name):
    args, keywords = AS_IN_PYTORCH[name]

    def as_torch(value):
        if isinstance(value, list):
            return list(map(as_torch, value))
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

    reference = getattr(torch, name, None) or getattr(torch.nn.functional, name)
    expected = reference(*map(as_torch, args), **{key: as_torch(value) for key, value in keywords.items()})
    arrays = {key: value for key, value in keywords.items() if isinstance(value, np.ndarray)}
    kernel = tl.jit(lambda args, more: getattr(tl, name)(*args, **keywords | dict(zip(arrays, more, strict=True))))
    constants = [arg for arg in args if isinstance(arg, int)]
    if constants:  # A dim, which would otherwise be a run-time integer.
        kernel = tl.jit(lambda args, _: getattr(tl, name)(args[0], *constants, *args[2:]))
    assert_same(kernel(args, list(arrays.values())), expected)


@pytest.mark.parametrize("name", AS_IN_NUMPY)
def test_op_against_numpy(name):
    function, reference, *args = AS_IN_NUMPY[name]
    assert_same(tl.jit(lambda args: function(*args))(args), reference(*args))


OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne".split()


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_on_tensors_and_integers(name):
    op = getattr(operator, name)

    @tl.jit
    def kernel(m, n, i, j):
        return op(m, n), op(m, 2), op(3, n), op(np.int32(3), n), op(i, n), op(i, j), op(i, 2), op(3, j)

    expected = op(M, N), op(M, 2), op(3, N), op(3, N), op(-7, N), op(-7, 3), op(-7, 2), op(3, 3)
    for got, wanted in zip(kernel(M, N, -7, 3), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


def test_the_other_operators():
    @tl.jit
    def kernel(a, m, i):
        integers = -i, abs(i), ~i, i * 0.5, tl.min(i, 2), tl.max(i, 2), tl.ceil_div(i, 2), (i < 0) + (i < 1)
        return a @ a.T, -a, abs(a), ~m, tl.where(i < 0, a, 0), (m > 0) & (i < 0), *integers, i**-1

    expected = A @ A.T, -A, abs(A), ~M, A, M > 0, 7, 7, 6, -3.5, -7, 2, -3, 2, -1 / 7
    for got, wanted in zip(kernel(A, M, -7), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5)


def test_wrong_uses_of_an_op_name_the_line():
    refused(lambda a: a @ a, A, says="matmul: .*6 columns", at="a @ a")
    refused(lambda a: tl.sum(a, axis=0), A, says="surplus argument axis", at="axis")
    refused(lambda n: 2**n, -1, says="the power -1 of an integer is negative")
    refused(lambda a: tl.topk(a), A, says="needs the argument k")
    refused(lambda a: tl.cast(a, np.float64), A, says="float64 is none of the dtypes")
    refused(lambda a: a + A, A, says="pass an array to the kernel")
    refused(lambda a, n: tl.sum(a, n), A, 1, says="dim must be a list of constant integers")


def test_docstrings_and_stubs_come_from_the_table():
    assert str(inspect.signature(tl.softmax)) == "(x, dim=-1)"
    stubs = ast.parse(Path(tl.__file__).with_name("ops.pyi").read_text()).body
    described = {stub.name: ast.get_docstring(stub) for stub in stubs if isinstance(stub, ast.FunctionDef)}
    assert described == {name: getattr(tl, name).__doc__ for name in tl.ops.__all__}
