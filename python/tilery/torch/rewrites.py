"""Rewrites of an ATen graph that undo spellings which would cost a copy or a fusion."""

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from .nodes import example_of
from .table import aten

RESHAPES = (aten.view.default, aten._unsafe_view.default)


def erase_unused(graph: Graph, *nodes: Node) -> None:
    for node in nodes:
        if not node.users:
            graph.erase_node(node)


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
        transposed = graph.call_function(aten.t.default, (weight,))
        linear = graph.call_function(aten.linear.default, (rows.args[0], transposed, *bias))
    transposed.meta["val"] = example_of(weight).t()
    linear.meta = product.meta | {"val": y}
    result.replace_all_uses_with(linear)
    erase_unused(graph, result, product, rows)


def repetition_of_heads(node: Node) -> list[Node] | None:
    """The nodes of `x[:, :, None].expand(b, h, n, s, d).reshape(b, h * n, s, d)`, from the last back to `x`."""
    chain = [node]
    for ops in RESHAPES, (aten.clone.default,), (aten.expand.default,), (aten.unsqueeze.default,):
        if chain[-1].target not in ops:
            return None
        chain.append(chain[-1].args[0])
    repeated, _, expanded, unsqueezed, x = (tuple(example_of(each).shape) for each in chain)
    if (len(repeated), len(expanded), len(x)) != (4, 5, 4):
        return None
    (batch, heads, *rest), count = x, expanded[2]
    expected = (batch, heads, 1, *rest), (batch, heads, count, *rest), (batch, heads * count, *rest)
    return chain if statically_known_true(sym_eq((unsqueezed, expanded, repeated), expected)) else None


def share_heads(graph: Graph, attention: Node) -> None:
    """Attention lets several heads of queries read one of keys and values, so it needs no copy for each."""
    keys, values = map(repetition_of_heads, attention.args[1:3])
    if keys and values and statically_known_true(example_of(keys[-1]).shape[1] == example_of(values[-1]).shape[1]):
        if all(statically_known_true(example_of(chain[-1]).stride(-1) == 1) for chain in (keys, values)):
            attention.args = (attention.args[0], keys[-1], values[-1], *attention.args[3:])
            erase_unused(graph, *dict.fromkeys(keys[:-1] + values[:-1]))


def rewrite(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target in RESHAPES:
            restore_linear(graph, node)
        elif node.target is aten._scaled_dot_product_flash_attention_for_cpu.default:
            share_heads(graph, node)
