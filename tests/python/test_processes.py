"""Threads, child processes and the interpreter's exit."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support import run_script

import tilery as tl


def test_threads_share_a_kernel_while_it_compiles():
    @tl.jit
    def kernel(x, n):
        for i in tl.loop(n):
            x = x + i
        return x

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: kernel(np.zeros(1 + n % 3, np.float32), n)[0], range(60)))
    assert results == [n * (n - 1) / 2 for n in range(60)]
    assert kernel.compile_count() == 3


def test_a_launch_releases_the_gil():
    kernel, x = tl.jit(lambda x: x @ x), np.ones((300, 300), np.float32)
    kernel(x)
    go, seen = threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the other thread runs only if this one lets go.
    try:
        go.set()
        ran_meanwhile = any(kernel(x) is not None and seen for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert ran_meanwhile


SCRIPT = """
import multiprocessing, sys, threading, warnings
import numpy as np
import tilery as tl

@tl.jit(w=tl.constant())
def product(x, w):
    return tl.sum(x @ w)

def forever():
    while True:
        product(x, x)

x = np.ones((200, 200), np.float32)
if __name__ == "__main__":
    assert "torch" not in sys.modules
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's, on a fork with threads.
    kept = product(x, x)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(int(pool.apply(product, (x, x))), int(pool.apply(product, (x[:1], x))))
    stream = tl.Stream()
    queued = [product.launch(stream, x, x) for _ in range(20)]
    threading.Thread(target=forever, daemon=True).start()
    product(x, x)
"""


def test_pytorch_can_be_imported_afterwards(torch, tmp_path):
    (tmp_path / "script.py").write_text("import tilery, torch\nprint(tilery.jit(lambda x: x * 2)(torch.ones(1)))")
    assert run_script(tmp_path / "script.py") == "tensor([2.])\n"


def test_children_run_kernels_and_the_exit_is_clean(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run_script(tmp_path / "script.py") == "8000000 40000\n" * 2
