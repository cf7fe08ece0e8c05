"""Which tensors the option `freeze` makes constants. A constant is packed anew when its version changes."""

import functools
from collections.abc import Sequence

import torch
from torch.fx import Graph, Node
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from .nodes import base_of, is_write_back
from .table import aten


@functools.cache
def watch_optimizers() -> None:
    """One with `fused=True` changes parameters, but not their versions."""

    def note_step(optimizer: Optimizer, *_: object) -> None:
        for group in optimizer.param_groups:
            if group.get("fused"):
                torch.autograd.graph.increment_version([p for p in group["params"] if p.grad is not None])

    register_optimizer_step_post_hook(note_step)


def weights_of(graph: Graph, static_positions: Sequence[int]) -> set[Node]:
    watch_optimizers()
    placeholders = graph.find_nodes(op="placeholder")
    weights = {placeholders[position] for position in static_positions} | set(graph.find_nodes(op="get_attr"))
    # Nor does a batch norm change the versions of its statistics, in training mode.
    norms = graph.find_nodes(op="call_function", target=aten._native_batch_norm_legit_no_training.default)
    statistics = {base_of(statistic) for norm in norms for statistic in norm.args[3:5]}
    return weights - statistics - {node.args[0] for node in graph.nodes if is_write_back(node)}
