"""Matrix products and attention."""

from collections.abc import Callable, Sequence
from typing import Any

import tilery as tl
from tilery import Tensor

from ..table import FLOATS, Extent, Operand, Unsupported, aten, converted, lowers, number_as, surely, widened


@lowers(aten.mm.default, aten.bmm.default, aten.mv, aten.dot)
def product(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype not in (tl.i64, tl.i32):
        return tl.matmul(a, b)
    return tl.sum(a * b, -1) if b.ndim == 1 else tl.sum(tl.unsqueeze(a, -1) * tl.unsqueeze(b, -3), -2)


@lowers(aten.addmm.default, aten.baddbmm.default, aten.addmv)
def addmm(bias: Tensor, a: Tensor, b: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    if a.dtype not in FLOATS:
        return converted(product(a, b), a.dtype) * number_as(alpha, a.dtype) + bias * number_as(beta, a.dtype)
    if beta == 0:  # PyTorch then ignores the bias, and any NaN in it.
        return tl.matmul(a, b, alpha=alpha)
    return tl.matmul(a, b, alpha=alpha, out_dtype=tl.f32) + (bias if beta == 1 else widened(bias) * beta)


@lowers(aten.linear)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return tl.matmul(x, weight, bias, transpose_b=True)


@lowers(aten._int_mm)
def product_of_bytes(a: Tensor, b: Tensor) -> Tensor:
    return tl.matmul(a, b)


@lowers(aten._grouped_mm, "transformers::grouped_mm_fallback")
def grouped_mm(a: Tensor, b: Tensor, offs: Tensor | None = None, bias: Tensor | None = None, *_: object) -> Tensor:
    if (a.ndim, b.ndim) != (2, 3) or offs is None or bias is not None:
        raise Unsupported("its groups are not of rows")
    # Tilery's groups cover all the rows. Here those after the last group are zeros.
    rows = a.valid_shape[0]
    (products,) = tl.grouped_matmul([a], [b], group_list=tl.pad(offs[:-1], [0, 1], rows), group_type=0)
    return tl.where(tl.arange(rows)[:, None] < offs[-1], products, 0)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: Operand = None,
) -> tuple[Tensor, None]:
    if dropout_p != 0:
        raise Unsupported("it has dropout")
    queries, keys = query.valid_shape[2], key.valid_shape[2]
    if is_causal and not surely(queries == keys):
        # PyTorch lines up the first query with the first key, and Tilery the last with the last.
        seen = tl.tril(tl.full([queries, keys], True, tl.bool))
        attn_mask, is_causal = seen if attn_mask is None else tl.where(seen, attn_mask, float("-inf")), False
    return tl.attention(query, key, value, attn_mask, is_causal, scale), None


def self_attention(
    x: Tensor, heads: Extent, into: Sequence[Tensor], out: Sequence[Tensor], mask: Tensor | None, mask_type: int | None
) -> Tensor:
    """`into` and `out` are the weight and bias of the projections. A mask hides the keys at which it is not 0."""
    batch, length, width = x.valid_shape
    packed = tl.reshape(linear(x, *into), [batch, length, 3, heads, width // heads])
    query, key, value = tl.permute(packed, [2, 0, 3, 1, 4])
    if mask is None:
        attended = tl.attention(query, key, value)
    else:
        seen = tl.logical_not(mask[:, None, None] if mask_type == 1 and mask.ndim == 2 else mask)
        attended = tl.where(tl.amax(seen, -1, keepdim=True), tl.attention(query, key, value, seen), float("nan"))
    return linear(tl.reshape(tl.transpose(attended, 1, 2), x.valid_shape), *out)


@lowers(aten._transformer_encoder_layer_fwd)
def encoder_layer(x: Tensor, embed_dim: Extent, num_heads: Extent, *rest: Any) -> Tensor:
    """`nn.TransformerEncoderLayer` is this one op in inference."""
    into, out, (use_gelu, norm_first, eps) = rest[0:2], rest[2:4], rest[4:7]
    norm1, norm2, up, down = rest[7:9], rest[9:11], rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def residual(x: Tensor, norm: Sequence[Tensor], layer: Callable[[Tensor], Tensor]) -> Tensor:
        return x + layer(tl.layer_norm(x, *norm, eps)) if norm_first else tl.layer_norm(x + layer(x), *norm, eps)

    x = residual(x, norm1, lambda x: self_attention(x, num_heads, into, out, mask, mask_type))
    return residual(x, norm2, lambda x: linear((tl.gelu if use_gelu else tl.relu)(linear(x, *up)), *down))
