"""Goldens, probes, checked mode, cases, options, the profiler and tuning."""

import json
import linecache
import re
import subprocess

import numpy as np
import pytest
from support import program, refused

import tilery as tl

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def twice_the_square(x, mode, out):
    for rows in tl.tiles(x.shape[0], 3):
        with tl.label("squaring"):
            square = x[rows] * x[rows]
        tl.probe(square, "square", offsets=[rows.start, 0])
        out[rows] = square * 2
    return x + 1


def lines_named_in(text):
    return [linecache.getline(__file__, int(line)).strip() for line in re.findall(r"test_harness.py:(\d+)", text)]


def test_goldens_and_probes_name_the_users_line():
    kernel, out = tl.jit(twice_the_square), np.zeros_like(X)
    kernel.set_verify_golden_data([None, None, X * X * 2, X + 1])
    assert kernel.verify(X, "any", out).passed
    kernel.set_verify_golden_data([None, None, X * X * 2 + 1], atol=0.5)
    report = kernel.verify(X, "any", out)
    assert not report and json.loads(report.json)[0]["name"] == "out"
    assert lines_named_in(report.text) == ["out[rows] = square * 2"]
    refused(kernel, X, "other", out, says="12 of 12 elements are wrong")
    kernel.set_verify_golden_data([])
    np.testing.assert_array_equal(kernel.probes(X, "any", out)["square"], X * X)
    kernel.set_probe_golden("square", X)
    refused(kernel, X, "any", out, says='departs from its goldens at probe "square"')
    assert tl.compare(X, X + 0.5, atol=0.5) and not tl.compare(X, X + 0.5)


def test_explain_and_profiles_name_the_users_line(tmp_path, capsys):
    kernel, out = tl.jit(twice_the_square), np.zeros_like(X)
    kernel.compile(X, None, out)
    assert kernel.compile_count() == 1 and not out.any()
    assert "return x + 1" in lines_named_in(kernel.explain(X, None, out))
    with tl.Profiler(tmp_path) as profiler:
        kernel(X, None, out)
    assert profiler.summary.launches == 1 and "twice_the_square" in capsys.readouterr().out
    assert "return x + 1" in lines_named_in((tmp_path / "summary.csv").read_text())


def test_checked_mode_finds_a_read_of_unwritten_memory():
    with tl.options(run_mode="checked"):
        refused(lambda x: x + tl.empty([3]), X, says="written", at="tl.empty")


def test_options_hold_for_a_scope_a_kernel_or_the_process():
    kernel = tl.jit(lambda x: x + 1)
    with tl.options(backend="interpreter", cores=1):
        assert tl.backend_name() == "interpreter" and "on the interpreter" in kernel.explain(X)
    assert "on the interpreter" not in kernel.explain(X)
    kernel.set_option("backend", "interpreter")
    assert "on the interpreter" in kernel.explain(X) and "on the interpreter" in kernel.explain(1.0)
    tl.set_option("backend", "highway")
    name = tl.backend_name()
    tl.set_option("backend", "auto")
    assert name == "highway"
    for setter in (tl.set_option, tl.jit(lambda: None).set_option):
        with pytest.raises(tl.Error, match="backend"):
            setter("back_end", "avx2")


def test_a_super_kernel_is_in_the_plan():
    @tl.jit
    def kernel(x):
        with tl.super_kernel("both"):
            return tl.softmax(x @ x.T) @ x

    assert "both" in kernel.explain(X)


def test_a_saved_kernel_verifies_and_loads(tmp_path):
    @tl.jit(x=tl.input("n", 3), out=tl.output("n", 3))
    def scan(x, out, decay, start):
        state = tl.zeros([3])
        for t in tl.loop(x.shape[0]):
            if t >= start:
                state = state * decay + x[t]
            out[t] = state
        return state

    out, again = np.zeros((2, 3, 3), np.float32)
    scan.save(tmp_path, X, np.zeros_like(X), 0.5, 1)
    np.testing.assert_array_equal(tl.load(tmp_path)(X[:3], again, 0.25, start=0), scan(X[:3], out, 0.25, 0))
    np.testing.assert_array_equal(again, out)
    with pytest.raises(tl.Error, match="nowhere"):
        tl.load(tmp_path / "nowhere")
    subprocess.run([program("tilery"), "verify", tmp_path], check=True)


def test_tuning_leaves_the_result(random):
    kernel, x, seen = tl.jit(lambda x: x @ x), random(96, 96), []
    result = tl.autotune(kernel, [x], seconds=0.3, progress=lambda *now: seen.append(now))
    assert len(seen) == result.candidates and 0 < result.tuned_ms <= result.untuned_ms
    np.testing.assert_allclose(kernel(x), x @ x, atol=1e-4)
