"""What Python adds to a kernel: the import, the first call, each later call, and the run against its twin in C++."""

import argparse
import importlib
import importlib.util
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from results import Json, contenders_from, figure_text, row_text

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/python/flash_attention.py"
ROUNDS = 9

COLD_START = """
import sys, time
import numpy.random
code, example = compile(open(sys.argv[1]).read(), sys.argv[1], "exec"), {"__name__": "example"}
start = time.perf_counter()
import tilery
imported = time.perf_counter()
exec(code, example)
example["flash_attention"](*numpy.zeros((4, 1, 8, 32), "float32"))
print(imported - start, time.perf_counter() - imported)
"""


def figure(name: str, value: float, unit: str, at_most: float) -> Json:
    goal = {"at_most": at_most, "met": value <= at_most}
    return {"group": "python", "name": name, "cores": 1, "value": value, "unit": unit, **goal}


def cold_figures(package: Path, scratch: str) -> list[Json]:
    """Each round is a new process. The first only writes the bytecode, which an installed package has."""
    settings = {"PYTHONPATH": str(package), "PYTHONPYCACHEPREFIX": scratch, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", COLD_START, str(EXAMPLE)]
    rounds = [subprocess.check_output(command, env=os.environ | settings).split() for _ in range(ROUNDS + 1)]
    imports, calls = (statistics.median(map(float, column)) * 1e3 for column in zip(*rounds[1:], strict=True))
    return [figure("import, beyond NumPy", imports, "ms", 50), figure("first call of flash attention", calls, "ms", 15)]


def race(calls: dict[str, Callable[[], object]], seconds: float) -> dict[str, list[float]]:
    """The seconds of one call in each round. The contenders take turns."""
    slowest = max(min(timeit.repeat(call, number=1, repeat=3)) for call in calls.values())
    count = max(1, int(seconds / ROUNDS / slowest))
    rounds = [[timeit.timeit(call, number=count) / count for call in calls.values()] for _ in range(ROUNDS)]
    return dict(zip(calls, map(list, zip(*rounds, strict=True)), strict=True))


def call_figure(tl: Any, library: str, at_most: float, seconds: float) -> Json:
    @tl.jit
    def add(a: Any, b: Any, out: Any) -> None:
        out[...] = a + b

    module = importlib.import_module(library)
    a, b, out = (module.ones(16, dtype=module.float32) for _ in range(3))
    times = race({"call": lambda: add(a, b, out)}, seconds)["call"]
    return figure(f"cached call with three arrays of {library}", statistics.median(times) * 1e6, "us", at_most)


def twin_row(tl: Any, programs: Path, scratch: str, cores: int, seconds: float) -> Json:
    """The twin is the program that examples/flash_attention.cpp traces."""
    settings = os.environ | {"TILERY_DUMP_REPRO": f"{scratch}/twin"}
    subprocess.run([programs / "flash_attention"], env=settings, check=True, stdout=subprocess.DEVNULL)
    twin, example = tl.load(next(Path(scratch, "twin").iterdir())), runpy.run_path(str(EXAMPLE))
    ours, args = example["flash_attention"], example["arguments"]()
    with tl.options(cores=cores):
        rounds = race({"traced in Python": lambda: ours(*args), "traced in C++": lambda: twin(*args)}, seconds)
    row = {"group": "python", "name": "flash attention", "cores": cores, "unit": "calls/s", "note": "3 x 150 x 32"}
    return row | {"contenders": contenders_from(rounds, {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder bin of a build with the Python package")
    parser.add_argument("--seconds", type=float, default=0.1)
    parser.add_argument("--cores", type=int, nargs="+", default=[1])
    parser.add_argument("--json", type=Path, required=True)
    args = parser.parse_args()
    package = args.programs.resolve().parent / "python"
    sys.path.insert(0, str(package))
    tl = importlib.import_module("tilery")
    has_torch = importlib.util.find_spec("torch") is not None

    with tempfile.TemporaryDirectory() as scratch:
        figures = [*cold_figures(package, scratch), call_figure(tl, "numpy", 3, args.seconds)]
        figures += [call_figure(tl, "torch", 6, args.seconds)] if has_torch else []
        rows = [twin_row(tl, args.programs, scratch, cores, args.seconds) for cores in args.cores]
    print("python", *(f"  {figure_text(entry)}" for entry in figures), *map(row_text, rows), sep="\n")
    version = sys.modules["torch"].__version__ if has_torch else None
    peers = [{"name": "PyTorch", "version": version, "install": "see docs/python.md"}]
    suite = {"version": 1, "suite": "python", "backend": tl.backend_name(), "peers": peers}
    args.json.write_text(json.dumps(suite | {"rows": rows, "figures": figures}))


if __name__ == "__main__":
    main()
