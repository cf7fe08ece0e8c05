"""What is asked of the nodes of an FX graph."""

import operator
import os
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch._ops import OpOverload
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .sizes import SYMBOLIC
from .table import aten

TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


def example_of(node: Node) -> Any:
    """What the node gives: a fake tensor, a number, or a sequence of them."""
    return node.meta.get("val")


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for element in value.values() if isinstance(value, dict) else value:
            yield from leaves(element)
    else:
        yield value


def tensor_inputs(node: Node) -> list[Node]:
    return [source for source in node.all_input_nodes if not is_number(source)]


def tensors_of(node: Node) -> list[torch.Tensor]:
    """Those that it takes and those that it gives."""
    examples = [example_of(each) for each in (*node.all_input_nodes, node)]
    return [leaf for leaf in leaves(examples) if isinstance(leaf, torch.Tensor)]


def is_number(node: Node) -> bool:
    return isinstance(example_of(node), (*SYMBOLIC, int, float))


def is_part(node: Node) -> bool:
    """Whether it picks one of the results of an op."""
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    if is_part(node):
        return is_view(node.args[0])
    return isinstance(node.target, OpOverload) and node.target.is_view


def base_of(node: Node) -> Node:
    while is_view(node):
        node = node.args[0]
    return node


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether it fills a storage of its own, in some order of its dims."""
    return statically_known_true(tensor.storage_offset() == 0) and is_non_overlapping_and_dense_or_false(tensor)


def is_write_back(node: Node) -> bool:
    """AOTAutograd leaves one kind of mutation: at the end, it copies its last value to each input that was changed."""
    return node.target is aten.copy_.default and node.args[0].op == "placeholder"


def line_of(node: Node) -> tuple[str, int] | None:
    """The model's line, and not one inside PyTorch's layers if there is another."""
    frames = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', node.stack_trace or "")]
    frames = [frame for frame in frames if not frame[0].startswith(TORCH_FOLDER)] or frames
    return frames[-1] if frames else None
