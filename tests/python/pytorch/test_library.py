import re
import runpy

import pytest
import torch
from against_eager import check, compiled
from support import ROOT, in_cell
from torch import randn
from torch.nn import functional

import tilery as tl
import tilery.torch as tt


def experts(x, router, up, down):
    gate = tt.moe_gating_top_k(x @ router, 2)
    rows, places, sorted_experts = tt.moe_init_routing(x, gate.expert_idx)
    counts = (sorted_experts[:, None] == torch.arange(4)).sum(0)
    return tt.moe_finalize_routing(tt.ffn(rows, up, down, "gelu", expert_tokens=counts), places, scales=gate.y)


def test_the_library_runs_eagerly_and_joins_a_graph_of_any_size():
    router, up, down = (torch.nn.Parameter(randn(shape) / 4) for shape in ((8, 4), (4, 8, 16), (4, 16, 8)))
    run = compiled(experts, dynamic=True)
    for turn, x in enumerate([randn(5, 8), randn(11, 8)]):
        weights, chosen = (x @ router).softmax(-1).topk(2)
        each = (functional.gelu(x @ up) @ down)[chosen, torch.arange(len(x))[:, None]]
        torch.testing.assert_close(experts(x, router, up, down), (weights[..., None] * each).sum(1))
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            check(experts, x, router, up, down, run=run)


def test_counts_may_be_a_list_and_a_result_can_be_resized():
    x, w = randn(5, 8), randn(2, 8, 3)
    (y,) = tt.grouped_matmul(x, w, group_list=[2, 5], group_type=0)
    torch.testing.assert_close(y, torch.cat([x[:2] @ w[0], x[2:] @ w[1]]))
    y.resize_(100)


@tl.jit(x=tl.input("rows", 4), total=tl.inout(4))
def accumulate(x, total, scale: float):
    total += tl.sum(x, dim=0)
    return x * scale, tl.amax(x, dim=1)


@pytest.mark.parametrize("backend", ["tilery", "aot_eager"])
def test_a_custom_op_keeps_its_shapes_and_mutations(backend):
    op = tt.custom_op(f"tests::accumulate_{backend}", accumulate)

    def function(x, total):
        scaled, peaks = op(x + 1, total, 0.5)
        return scaled * peaks[:, None] + total

    options = {"fallback": False} if backend == "tilery" else None
    run = torch.compile(function, backend=backend, fullgraph=True, dynamic=True, options=options)
    for x in (randn(3, 4), randn(7, 4)):
        total = torch.ones(4)
        y = check(function, x, total, run=run)
        torch.testing.assert_close(total, 1 + (x + 1).sum(0))
        torch.testing.assert_close(y, (x + 1) / 2 * (x + 1).amax(1, keepdim=True) + total)


def test_a_custom_op_must_declare_what_it_writes_and_gives():
    @tl.jit
    def doubles(x):
        x *= 2

    @tl.jit
    def sorts(x):
        return tl.sort(x)

    with pytest.raises(tl.Error, match="stores to x"):
        tt.custom_op("tests::doubles", doubles)(randn(3))
    with pytest.raises(tl.Error, match="gives 2 results"):
        tt.custom_op("tests::sorts", sorts)(randn(3))


def test_the_example_checks_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/pytorch/super_kernel_moe.py"), run_name="__main__")


def test_the_manuals_code_runs():
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/pytorch.md").read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    in_cell("\n".join(blocks), "<docs/pytorch.md>", {"__name__": "manual"})
