import pytest
import torch
from against_eager import check, compiled
from torch import nn, randn
from torch._dynamo.exc import BackendCompilerFailed
from torch.nn import functional

import tilery as tl
from tilery.torch import explain
from tilery.torch.segment import Segment


@pytest.fixture
def kernels(monkeypatch):
    """Each kernel that the back end makes."""
    made, make = [], Segment.make_kernel
    monkeypatch.setattr(Segment, "make_kernel", lambda *args: made.append(make(*args)) or made[-1])
    return made


def mlp():
    return nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.LayerNorm(24)).eval()


def test_what_tilery_lacks_falls_back_and_the_rest_fuses(kernels):
    def function(x):
        return (torch.lgamma((x * 2 + 1).t()) + x.t()).relu(), torch.rand(3)

    x, run = torch.rand(4, 5), compiled(function, fallback=True)
    torch.manual_seed(1)
    expected = function(x)
    torch.manual_seed(1)
    torch.testing.assert_close(run(x), expected)
    assert len(kernels) == 2
    text = explain(run, x)
    assert f"{__file__}:{function.__code__.co_firstlineno + 1}: aten.lgamma.default: Tilery has no such op" in text
    assert "add, relu" in text


@pytest.mark.parametrize(
    ("function", "options", "says"),
    [
        (lambda x: x.lgamma(), {}, r"test_backend.py:\d+: aten.lgamma.default: Tilery has no such op"),
        (lambda x: x.double(), {}, "aten._to_copy.default: Tilery has no torch.float64"),
        (lambda x: x + 1, {"frozen": True}, "frozen.*cores.*fallback and freeze"),
        (lambda x: x + 1, {"freeze": "yes"}, "True or False"),
    ],
)
def test_a_refusal_names_its_cause(function, options, says):
    with pytest.raises(BackendCompilerFailed, match=says):
        compiled(function, **options)(randn(3))


def test_an_index_out_of_range_names_the_models_line():
    run = compiled(lambda x, rows, columns: x[rows, columns])
    for rows, columns in ((0, 4), (1, -5), (3, 0), (-4, 3)):
        with pytest.raises(tl.Error, match=r"test_backend.py:\d+: index_select"):
            run(randn(3, 4), torch.tensor([rows]), torch.tensor([columns]))


def test_options_reach_the_kernels_and_cores_follow_pytorch(monkeypatch):
    told, threads = [], torch.get_num_threads()
    monkeypatch.setattr(tl.Kernel, "set_option", lambda kernel, *pair: told.append(pair))
    run = compiled(lambda x: x + 1, backend="highway")
    try:
        for count in (1, 1, 3):
            torch.set_num_threads(count)
            run(randn(3))
    finally:
        torch.set_num_threads(threads)
    assert told.count(("backend", "highway")) >= 1
    assert [value for name, value in told if name == "cores"] == [1, 3]


def test_dynamic_shapes_compile_once(kernels):
    model = mlp()

    def function(x):
        y = model(x[:, 1:]) / x.shape[1] ** 0.5
        joined = torch.cat([y, y[:, -1:]], 1).transpose(0, 1)
        return joined.softmax(0) + torch.arange(x.shape[0])[:, None], y.flatten(0, 1)[::2], x.shape[0] * 2

    run = compiled(function, dynamic=True)
    for batch, length in ((3, 7), (2, 40), (9, 5)):
        check(function, randn(batch, length, 16), run=run)
    assert [kernel.compile_count() for kernel in kernels] == [1]


def test_sizes_may_be_formulas_negative_or_one():
    def function(x, shift):
        return functional.interpolate(x, scale_factor=1.5), x.roll(2, 2).select(1, shift) + shift, x[::4] * x

    run = compiled(function, dynamic=True)
    for turn, (shape, shift) in enumerate([((3, 5, 8), -2), ((4, 6, 14), -3)]):
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            check(function, randn(shape), shift, run=run)


@pytest.mark.parametrize("norm_first", [False, True])
def test_pytorchs_fused_encoder_layer(norm_first):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(16, 2, 24, activation=activation, batch_first=True, norm_first=norm_first).eval()
    padding, future = torch.arange(5) >= torch.tensor([[5], [3], [0]]), torch.ones(5, 5).triu(1).bool()
    for masks in ((), (None, padding), (future, padding)):
        check(layer, randn(3, 5, 16), *masks)


def test_sizes_that_depend_on_data_cross_a_fallback():
    def function(x):
        picked = x[x > 0] * 2
        return picked.exp().sum() + picked.shape[0], picked + 1

    run = compiled(function, fallback=True)
    for x in (randn(20), torch.ones(20)):
        check(function, x, run=run)


def test_results_have_eagers_strides_and_aliases():
    def function(x, image):
        y = x + 1
        return y, y.t(), y[1:, ::2], y.clone(), x.clone(), x[2], x.t() * 2, image.relu(), x.expand(2, -1, -1), x * 1

    check(function, randn(4, 6), randn(2, 3, 4, 5).to(memory_format=torch.channels_last))
    check(function, randn(6, 8).t()[::2], randn(2, 3, 4, 5))


def test_a_result_can_be_resized():
    y = compiled(lambda x: x + 1)(torch.zeros(4))
    assert y.resize_(1000)[:4].tolist() == [1] * 4


def swap(a, b):
    old = a.clone()
    a.copy_(b)
    b.copy_(old)
    return old


def update_views(a, b):
    before = a * 2
    a[1:, ::2] += b[:-1, ::2]
    a.t()[0].zero_()
    b.diagonal().mul_(a.sum(0))
    return before, a[0], b


def update_around_a_fallback(a, b):
    total = a + b
    a.add_(1)
    return b.abs().lgamma() * total.lgamma(), a.t().clone()


@pytest.mark.parametrize("function", [swap, update_views, update_around_a_fallback, lambda a, b: a.copy_(a.t() + b)])
def test_inputs_change_as_in_eager_mode(function):
    a, b = randn(5, 5), randn(10, 7)[::2, 1:6]
    version = a._version
    check(function, a, b, fallback=function is update_around_a_fallback)
    assert a._version > version


@pytest.mark.parametrize("starts", [(8, 2, 1, 0), (2, 1, 8, 0)], ids=["first apart", "first overlapping"])
def test_inputs_may_overlap_in_another_way_at_each_call(starts):
    def function(a, b):
        a.mul_(2)
        return a + b

    run = compiled(function, fallback=True)
    for start in starts:
        ours, theirs = torch.arange(16.0), torch.arange(16.0)
        got, expected = run(ours[:4], ours[start : start + 4]), function(theirs[:4], theirs[start : start + 4])
        torch.testing.assert_close((got, ours), (expected, theirs))


def test_overlapping_inputs_need_no_fallback_until_they_move():
    def function(a, b):
        return a.mul_(2) + b

    x, run = torch.arange(8.0), compiled(function)
    assert run(x[:4], x[2:6]).tolist() == [4, 8, 8, 11]
    with pytest.raises(tl.Error, match="overlaps another"):
        run(x[:4], x[1:5])


def test_a_cache_is_updated_in_place():
    def step(cache, place, new):
        cache.index_copy_(1, place, new)
        return cache.sum(1)

    args = randn(2, 50, 8), torch.tensor([3]), randn(2, 1, 8)
    run = compiled(step)
    check(step, *args, run=run)
    assert explain(run, *args).count("  step ") == 2


def test_repeated_heads_are_not_copied_and_an_activation_joins_its_linear_layer():
    layer = nn.Linear(8, 8)

    def function(q, k, v):
        k, v = (x.repeat_interleave(3, dim=1) for x in (k, v))
        return layer(functional.scaled_dot_product_attention(q, k, v)).relu()

    args, run = (randn(2, 6, 5, 8), randn(2, 2, 7, 8), randn(2, 2, 7, 8)), compiled(function)
    check(function, *args, run=run)
    text = explain(run, *args)
    assert "copy" not in text
    assert "matmul, add, relu" in text


def test_rope_is_one_step():
    def function(x, cos, sin):
        front, back = x.chunk(2, -1)
        return x * cos + torch.cat([-back, front], -1) * sin

    args, run = (randn(2, 3, 5, 16), randn(5, 16), randn(5, 16)), compiled(function)
    check(function, *args, run=run)
    assert explain(run, *args).count("  step ") == 1


def test_small_frozen_projections_of_one_input_are_one_product():
    layers = nn.ModuleList(nn.Linear(16, width) for width in (32, 8, 8))

    def function(x):
        return [layer(x) for layer in layers]

    x, run = randn(1, 2, 16), compiled(function, freeze=True)
    check(function, x, run=run)
    assert explain(run, x).count(", matmul") == 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_matrix_of_bags(dynamic):
    def function(table, ids, weights):
        return (
            [functional.embedding_bag(ids, table, mode=mode) for mode in ("sum", "mean", "max")],
            functional.embedding_bag(ids, table, mode="sum", per_sample_weights=weights),
            functional.embedding_bag(ids, table, mode="mean", padding_idx=2),
            functional.embedding_bag(ids.flatten(), table, torch.arange(0, ids.numel(), 5)),
            functional.embedding_bag(ids.flatten(), table, torch.arange(0, 13, 4), include_last_offset=True),
        )

    check(function, randn(6, 70), torch.randint(6, (3, 4)), randn(3, 4), dynamic=dynamic, fallback=True)


def test_a_result_is_an_ordinary_tensor_in_every_mode():
    run, x = compiled(lambda x: (x + 1).view(-1)), randn(2, 3)
    for mode in (torch.no_grad, torch.enable_grad, torch.inference_mode):
        with mode():
            y = run(x)
            assert (y.requires_grad, y.is_inference()) == (False, mode is torch.inference_mode)
            torch.testing.assert_close(y, (x + 1).view(-1))


@pytest.mark.parametrize("freeze", [False, True])
def test_weights_are_bound_at_each_call(freeze):
    x, first, second = randn(3, 16), mlp(), mlp()
    run = compiled(lambda model, x: model(x), freeze=freeze)
    changes = [
        lambda: None,
        lambda: second[0].weight.mul_(-1),
        lambda: second.load_state_dict(mlp().state_dict()),
        lambda: setattr(second[0], "weight", nn.Parameter(randn(24, 16))),
        lambda: setattr(second[0].weight, "data", randn(24, 16)),
    ]
    for change in changes + [lambda: second[0].weight.data.normal_()] * (not freeze):
        change()
        torch.testing.assert_close([run(first, x), run(second, x)], [first(x), second(x)])
    assert ("  constant " in explain(run, first, x)) == freeze


def test_freezing_sees_changes_that_leave_no_version():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).eval(), randn(8, 4)
    run = compiled(model, freeze=True)
    run(x)
    model.train()(x * 5)
    model.eval()
    torch.testing.assert_close(run(x), model(x))
    model[0].weight.grad = randn(4, 4)
    torch.optim.SGD(model.parameters(), lr=1, fused=True).step()
    torch.testing.assert_close(run(x), model(x))
    with torch.inference_mode():
        layer = nn.Linear(4, 4)
        run = compiled(layer, freeze=True)
        run(x)
        layer.weight.mul_(2)
        torch.testing.assert_close(run(x), layer(x))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 3e-2), (torch.float16, 4e-3)])
def test_half_floats(dtype, tolerance):
    check(mlp().to(dtype), randn(5, 16).to(dtype), tolerance=tolerance)


def test_gradients_are_right():
    model, x = nn.TransformerEncoderLayer(16, 2, 24, dropout=0, batch_first=True), randn(2, 5, 16, requires_grad=True)
    with torch.enable_grad():
        got, expected = (
            torch.autograd.grad(run(x).sin().sum(), [x, *model.parameters()])
            for run in (compiled(model, fallback=True), model)
        )
    torch.testing.assert_close(got, expected)


def test_where_tilerys_ops_mean_something_else():
    def function(q, k, floats, small, truths, wide):
        return (
            functional.scaled_dot_product_attention(q, k, k, is_causal=True),
            functional.scaled_dot_product_attention(k, q, q, is_causal=True),
            [floats.to(dtype) for dtype in (torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool)],
            floats.sign(),
            floats**0.5,
            floats[torch.tensor([-1, 0, -3])],
            torch.cat([torch.empty(0), q]),
            (small + -1, small * 300, small - 2),
            (truths + truths.flip(0), truths * truths.flip(0)),
            wide @ wide.t(),
            q.roll((1, -2), (2, 3)),
        )

    floats = torch.tensor([-1.5, 300, 3e9, -3e9, 1e30, torch.nan, torch.inf, -torch.inf])
    small, truths = torch.tensor([0, 1, 255], dtype=torch.uint8), torch.tensor([True, True, False, True, False])
    check(function, randn(1, 2, 3, 8), randn(1, 2, 7, 8), floats, small, truths, torch.randint(2**30, (3, 4)))
