"""A gated scan over packed sequences. A loop carries the state, and a branch on the data resets it."""

import numpy as np

import tilery as tl


@tl.jit(x=tl.input("steps", 64), gates=tl.input("steps", 64), starts=tl.input("steps"), y=tl.output("steps", 64))
def scan(x: tl.Tensor, gates: tl.Tensor, starts: tl.Tensor, y: tl.Tensor) -> None:
    state = tl.zeros([64])
    for t in tl.loop(x.shape[0]):
        if starts[t]:
            state = state * 0
        state = state * gates[t] + x[t]
        y[t] = state


if __name__ == "__main__":
    x, gates, y = np.random.default_rng(0).random((3, 500, 64), np.float32)
    starts = np.arange(500) % 120 == 0
    scan(x, gates, starts, y)
    before = np.where(starts[:, None], 0, np.roll(y, 1, axis=0))
    np.testing.assert_allclose(y, before * gates + x, rtol=1e-6)
    print("scan matches NumPy")
