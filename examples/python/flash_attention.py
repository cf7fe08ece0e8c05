"""Causal attention by hand. The scores are never held whole: a running softmax is carried between tiles of keys."""

import math

import numpy as np

import tilery as tl

WIDTH = 32
DIMS = "heads", "tokens", WIDTH


@tl.jit(q=tl.input(*DIMS), k=tl.input(*DIMS), v=tl.input(*DIMS), out=tl.output(*DIMS))
def flash_attention(q: tl.Tensor, k: tl.Tensor, v: tl.Tensor, out: tl.Tensor) -> None:
    for head in tl.loop(q.shape[0]):
        for rows in tl.tiles(q.shape[1], 48):
            count = rows.stop - rows.start
            positions = tl.unsqueeze(tl.arange(count) + rows.start, 1)

            # The loop below assigns to these three, so they are carried.
            peak = tl.full([count, 1], -math.inf)
            total = tl.zeros([count, 1])
            sums = tl.zeros([count, WIDTH])

            # Every query sees key 0, so the peak is finite from the first tile on.
            for keys in tl.tiles(rows.stop, 64):
                scores = tl.matmul(q[head, rows], k[head, keys], transpose_b=True, alpha=1 / math.sqrt(WIDTH))
                scores = tl.where(tl.arange(keys.stop - keys.start) + keys.start <= positions, scores, -math.inf)

                new_peak = tl.maximum(peak, tl.amax(scores, dim=-1, keepdim=True))
                weights = tl.exp(scores - new_peak)
                decay = tl.exp(peak - new_peak)
                total = total * decay + tl.sum(weights, dim=-1, keepdim=True)
                sums = sums * decay + weights @ v[head, keys]
                peak = new_peak
            out[head, rows] = sums / total


def arguments() -> list[np.ndarray]:
    return list(np.random.default_rng(0).standard_normal((4, 3, 150, WIDTH), np.float32))


if __name__ == "__main__":
    q, k, v, out = arguments()
    flash_attention(q, k, v, out)
    weights = np.tril(np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH)))
    np.testing.assert_allclose(out, weights / weights.sum(-1, keepdims=True) @ v, atol=1e-5)
    print("flash_attention matches NumPy")
