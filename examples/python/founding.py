"""The founding kernel: a[256, B, S] times b[B, S, 64], with one product for each 5 x 5 tile of B x S."""

import numpy as np

import tilery as tl


@tl.jit(
    a=tl.input(tl.STATIC, tl.DYNAMIC, tl.DYNAMIC),
    b=tl.input(tl.DYNAMIC, tl.DYNAMIC, tl.STATIC),
    out=tl.output(tl.DYNAMIC, tl.DYNAMIC, tl.STATIC, tl.STATIC),
)
def reshape_matmul(a: tl.Tensor, b: tl.Tensor, out: tl.Tensor) -> None:
    batch, seq = b.shape[:2]
    for i in tl.loop(tl.ceil_div(batch, 5), name="batch", unroll=[1]):
        for j in tl.loop(tl.ceil_div(seq, 5), name="seq"):
            tl.set_cube_tile_shapes((32, 32), (64, 64), (64, 64))
            tl.set_vec_tile_shapes((32, 32, 32))
            bs, ss = slice(i * 5, (i + 1) * 5), slice(j * 5, (j + 1) * 5)
            k = tl.min(5, batch - i * 5) * tl.min(5, seq - j * 5)  # Less than 25 in a tail.
            lhs = tl.reshape(a[:, bs, ss], (256, 25), valid_shape=(256, k))
            rhs = tl.reshape(b[bs, ss], (25, 64), valid_shape=(k, 64))
            out[i, j] = tl.matmul(lhs, rhs, out_dtype=b.dtype)


def arguments() -> list[np.ndarray]:
    random = np.random.default_rng(0).random
    return [random((256, 8, 12), np.float32), random((8, 12, 64), np.float32), np.zeros((2, 3, 256, 64), np.float32)]


if __name__ == "__main__":
    a, b, out = arguments()
    golden = np.zeros_like(out)
    for i, j in np.ndindex(2, 3):
        tile = np.s_[i * 5 : i * 5 + 5, j * 5 : j * 5 + 5]
        golden[i, j] = np.tensordot(a[:, *tile], b[tile])
    reshape_matmul.set_verify_golden_data([None, None, golden], rtol=1e-5)
    reshape_matmul(a, b, out)
    print("reshape_matmul matches its golden")
