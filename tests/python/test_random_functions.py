"""A kernel computes what its text computes on NumPy. TILERY_SEEDS=1000 draws more functions."""

import os

import numpy as np
from random_functions import NUMPY, ROWS, WIDTH, Writer
from support import in_cell

import tilery as tl

SEEDS = range(int(os.environ.get("TILERY_SEEDS", "100")))
ALIASING_ERRORS = ("under another name", "an update in place would be lost")


def compare_with_numpy(seed, aliases):
    text = Writer(seed, aliases).text()
    plain = in_cell(text, f"<numpy {seed}>", {"tl": NUMPY})["kernel"]
    kernel = tl.jit(in_cell(text, f"<tilery {seed}>", {"tl": tl})["kernel"], x=tl.input())
    generator = np.random.default_rng(seed)
    for n, m in [(0, 1), (1, 0), (3, 2), (4, 3), (5, 4)]:
        x, out = generator.integers(-9, 9, (2, ROWS, WIDTH))
        expected_out = out.copy()
        expected = plain(x.copy(), expected_out, n, m)
        for got, wanted in zip([*kernel(x, out, n, m), out], [*expected, expected_out], strict=True):
            np.testing.assert_array_equal(got, wanted, f"seed {seed}, n = {n}, m = {m}:\n{text}")


def test_random_functions_agree_with_numpy():
    for seed in SEEDS:
        compare_with_numpy(seed, aliases=False)


def test_functions_whose_names_share_memory_agree_or_are_refused():
    refusals = 0
    for seed in SEEDS:
        try:
            compare_with_numpy(seed, aliases=True)
        except tl.Error as error:
            assert any(text in error.cause for text in ALIASING_ERRORS), Writer(seed, True).text()
            refusals += 1
    assert 0 < refusals < len(SEEDS) * 0.6
