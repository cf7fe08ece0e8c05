import copy
import os

import pytest
import torch
from torch.utils._pytree import tree_leaves

EVERYTHING = bool(os.environ.get("TILERY_TEST_ALL"))
slow = pytest.mark.skipif(not EVERYTHING, reason="it takes long; set TILERY_TEST_ALL=1")


def compiled(function, *, dynamic=None, fullgraph=True, **options):
    options = {"fallback": False} | options
    return torch.compile(function, backend="tilery", options=options, dynamic=dynamic, fullgraph=fullgraph)


def layout(tensor):
    return [stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True) if extent > 1]


def sharing(tensors):
    """For each tensor, the first that has the same storage."""
    addresses = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    return [addresses.index(address) for address in addresses]


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def check(function, *args, run=None, tolerance=None, **options):
    """The results, their strides, what they alias and the inputs afterwards must be as in eager mode."""
    twins = copy.deepcopy(args)
    expected, got = function(*twins), (run or compiled(function, **options))(*args)
    torch.testing.assert_close((got, args), (expected, twins), rtol=tolerance, atol=tolerance, equal_nan=True)
    assert list(map(layout, tensors_in(got))) == list(map(layout, tensors_in(expected)))
    assert sharing(tensors_in(args, got)) == sharing(tensors_in(twins, expected))
    return got
