"""What a kernel's function gives for PyTorch's fake tensors, found by tracing it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch.fx.node import map_aggregate

import tilery as tl
from tilery.arrays import DTYPE_NAMES
from tilery.tracing import current_trace

from .nodes import leaves
from .sizes import Sizes
from .table import Unsupported, surely
from .trial import in_trace, stand_in, unknown_number

TORCH_DTYPES = {tl.DType[own]: getattr(torch, name) for name, own in DTYPE_NAMES.items()}


class Inferred(NamedTuple):
    results: list[tuple[list[Any], torch.dtype]]
    written: set[str]  # The arguments that it stores to.

    def tensors(self) -> list[torch.Tensor]:
        return [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in self.results]


def traced_with(function: Callable[..., Any], arguments: Mapping[str, Any], sizes: Sizes) -> Inferred:
    given = map_aggregate(
        dict(arguments), lambda x: stand_in(x, sizes) if isinstance(x, torch.Tensor) else sizes.number(x)
    )
    numbers = [
        n for leaf in leaves(dict(arguments)) for n in (leaf.shape if isinstance(leaf, torch.Tensor) else [leaf])
    ]
    factors = [(n, sizes.number(n)) for n in (1, *numbers) if isinstance(n, int | torch.SymInt)]

    def in_pytorch(extent: Any) -> Any:
        if isinstance(extent, int):
            return extent
        for product in (a * b for a, own_a in factors for b, own_b in factors if surely(own_a * own_b == extent)):
            return product
        raise Unsupported("an extent of its result is no product of two of the arguments'")

    returned = [value for value in leaves(function(**given)) if value is not None]
    tensors = [value if isinstance(value, tl.Tensor) else tl.clone(value) for value in returned]
    stored = {write.source for write in current_trace().writes}
    return Inferred(
        [(list(map(in_pytorch, tensor.valid_shape)), TORCH_DTYPES[tensor.dtype]) for tensor in tensors],
        {name for name, value in given.items() if any(getattr(x, "_source", None) in stored for x in leaves(value))},
    )


class FixedSizes(Sizes):
    """Holds the graph to the sizes that it was traced with."""

    def number(self, value: Any) -> Any:
        return int(value) if isinstance(value, torch.SymInt) else super().number(value)


def inferred(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Inferred:
    try:
        return in_trace(lambda: traced_with(function, arguments, Sizes(unknown_number)))
    except (Unsupported, tl.Error):
        return in_trace(lambda: traced_with(function, arguments, FixedSizes(unknown_number)))
