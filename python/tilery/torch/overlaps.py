"""A graph that changes an input is right only while its inputs overlap as they did when it was traced.

PyTorch's guards do not see to that: not when the inputs were apart, and not to their offsets when they were not.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C._dynamo.guards import compute_overlapping_tensors
from torch.fx import GraphModule

import tilery as tl

from .segment import transcript
from .settings import Settings

CAUSE = "an input that is changed overlaps another, and not as it did when the graph was traced"


def has_storage(value: object) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(value)


def overlaps_of(args: Sequence[Any], tensors: list[int], written: list[int]) -> list[tuple[int, ...]]:
    """The positions and offsets of each two inputs that share elements, if the first is written."""
    addresses = {position: args[position].untyped_storage().data_ptr() for position in tensors}
    counts = Counter(addresses.values())
    return [
        (target, other, args[target].storage_offset(), args[other].storage_offset())
        for target in written
        if counts[addresses[target]] > 1
        for other in tensors
        if other != target and addresses[other] == addresses[target]
        if compute_overlapping_tensors([args[target], args[other]], symbolic=False)
    ]


def guarded_against_overlaps(
    compiled: Callable[..., Any], module: GraphModule, inputs: Sequence[Any], mutations: list[bool], settings: Settings
) -> Callable[..., Any]:
    """`mutations` has an entry for each input, unless AOTAutograd has merged some that overlap."""
    tensors = [position for position, value in enumerate(inputs) if has_storage(value)]
    written = [position for position in tensors if len(mutations) != len(inputs) or mutations[position]]
    traced = overlaps_of(inputs, tensors, written)

    def run(*args: Any) -> Any:
        if overlaps_of(args, tensors, written) == traced:
            return compiled(*args)
        if not settings.fallback:
            raise tl.Error(f"{CAUSE}. With the option fallback, PyTorch would run it")
        if (lines := transcript.get()) is not None:
            lines.append(f"graph, left to PyTorch: {CAUSE}")
        return module(*args)

    return run
