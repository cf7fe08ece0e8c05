"""Rewrites of an ATen graph that undo spellings which would cost a copy or a fusion."""

from typing import Any

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.fx.node import map_arg

from .nodes import example_of
from .table import aten

RESHAPES = (aten.view.default, aten._unsafe_view.default)
BAGS = (aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
BAG_MODES = {0: aten.sum.dim_IntList, 1: aten.mean.dim}


def erase_unused(graph: Graph, *nodes: Node) -> None:
    for node in nodes:
        if not node.users:
            graph.erase_node(node)


def called(graph: Graph, origin: Node, op: Any, *args: Any) -> Node:
    """A new node, on the line and in the scope of `origin`."""
    node = graph.call_function(op, args)
    node.meta = origin.meta | {"val": op(*map_arg(args, example_of))}
    return node


def restore_linear(graph: Graph, result: Node) -> None:
    """PyTorch spells it as a product between two views, of which the second would keep the activation from fusing."""
    product = result.args[0]
    if product.target not in (aten.mm.default, aten.addmm.default) or product.kwargs or len(product.users) > 1:
        return
    *bias, rows, weight = product.args
    if rows.target not in RESHAPES or any(example_of(each).ndim != 1 for each in bias):
        return
    x, y, (depth, width) = example_of(rows.args[0]), example_of(result), example_of(weight).shape
    if x.ndim != y.ndim or not y.is_floating_point():
        return
    if not statically_known_true(sym_eq((*x.shape, width), (*y.shape[:-1], depth, *y.shape[-1:]))):
        return
    with graph.inserting_before(product):
        transposed = called(graph, product, aten.t.default, weight)
        linear = graph.call_function(aten.linear.default, (rows.args[0], transposed, *bias))
    linear.meta = product.meta | {"val": y}
    result.replace_all_uses_with(linear)
    erase_unused(graph, result, product, rows)


def restore_equal_bags(graph: Graph, node: Node) -> None:
    """PyTorch spells a matrix of indices as a list with offsets, which would take a loop over the bags."""
    table, indices, offsets, *_ = node.args
    options = node.normalized_arguments(graph.owning_module, normalize_to_only_use_kwargs=True).kwargs
    used = [part for part in node.users if part.users]
    is_plain = options["per_sample_weights"] is None and options["padding_idx"] < 0 and options["mode"] in BAG_MODES
    if offsets.target is not aten.arange.start_step or not is_plain or [part.args[1] for part in used] != [0]:
        return
    (start, _, step), (bags, _) = map_arg(offsets.args, example_of), example_of(used[0]).shape
    if not statically_known_true(sym_eq((start, bags * step), (0, example_of(indices).numel()))):
        return
    with graph.inserting_before(node):
        matrix = called(graph, node, aten.view.default, indices, [-1, offsets.args[2]])
        rows = called(graph, node, aten.embedding.default, table, matrix)
        used[0].replace_all_uses_with(called(graph, node, BAG_MODES[options["mode"]], rows, [1]))
    erase_unused(graph, *node.users, node, offsets)


def rewrite(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target in RESHAPES:
            restore_linear(graph, node)
        elif node.target in BAGS:
            restore_equal_bags(graph, node)
