"""Checks each of the cases of eager_cases.py against eager PyTorch, and times the two in turns."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from eager_cases import CASES, Case, op
from pytorch_peer import EAGER, INSTALL
from results import Json, contenders_from, row_text
from safetensors.torch import save_file
from workload_suite import on_cores

TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2**-7}
SPIN_SECONDS = 0.25
"""How long PyTorch's threads may stay busy after an op."""


def declared(name: str, tensor: torch.Tensor) -> Json:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return {"name": name, "dtype": dtype, "shape": list(tensor.shape), "strides": list(tensor.stride())}


def write_case(folder: Path, case: Case, inputs: dict[str, torch.Tensor]) -> None:
    """PyTorch's result is the golden. Tilery's gets the same strides."""
    golden = case.eager(*inputs.values())
    tolerance = TOLERANCES.get(golden.dtype, 0)
    output: Json = {"name": "y", "rtol": tolerance, "atol": tolerance}
    parameters, ops = [declared(name, tensor) for name, tensor in inputs.items()], list(case.ops)
    if not golden.is_contiguous():
        parameters.append(declared("out", golden) | {"role": "output"})
        ops.append(op("store", x="%out", offsets=[0] * golden.ndim, shape=list(golden.shape), value="%y"))
        output["from"] = "%out"
    program = {"version": 1, "inputs": parameters, "ops": ops, "outputs": [output]}
    (folder / "program.json").write_text(json.dumps(program))
    tensors = {name: tensor.contiguous() for name, tensor in (inputs | {"y": golden}).items()}
    save_file(tensors, folder / "data.safetensors")


def median_seconds(call: Callable[[], object], duration: float) -> float:
    samples: list[float] = []
    end = time.perf_counter() + duration
    while len(samples) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def race(name: str, cores: int, args: argparse.Namespace) -> Json:
    case = CASES[name]
    inputs = case.make_inputs()
    torch.set_num_threads(cores)
    rounds: dict[str, list[float]] = {"Tilery": [], EAGER: []}
    with tempfile.TemporaryDirectory() as folder:
        write_case(Path(folder), case, inputs)
        place = [folder, "--cores", str(cores)]
        verdict = subprocess.run([args.tilery, "verify", *place], capture_output=True, text=True)
        if verdict.returncode != 0:
            raise SystemExit(f"{name}: {verdict.stdout}{verdict.stderr}")
        for _ in range(args.rounds):
            time.sleep(SPIN_SECONDS)
            with on_cores(cores):
                bench = [args.tilery, "bench", *place, "--json", f"--seconds={args.seconds}"]
                report = json.loads(subprocess.check_output(bench))
            rounds["Tilery"].append(report["median_ms"] / 1e3)
            rounds[EAGER].append(median_seconds(lambda: case.eager(*inputs.values()), args.seconds))
    row = {"group": "eager", "name": name, "cores": cores, "unit": "call", "note": report["backend"]}
    return row | {"contenders": contenders_from(rounds, {EAGER: 1})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilery", type=Path, required=True, help="the command")
    parser.add_argument("--filter", default="", help='only the rows whose "eager/name" holds this text')
    parser.add_argument("--skip", action="append", default=[], help="none of the rows that hold this text")
    parser.add_argument("--cores", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=0.1, help="for each contender in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="writes the results in the format of the other benchmarks")
    args = parser.parse_args()

    torch.manual_seed(0)
    print("eager. A ratio is Tilery's speed over that line's, with its quartiles.")
    rows = []
    for name in CASES:
        title = f"eager/{name}"
        for cores in args.cores if args.filter in title and not any(text in title for text in args.skip) else []:
            rows.append(race(name, cores, args))
            print(row_text(rows[-1]), flush=True)
    if args.json:
        peer = {"name": "PyTorch", "version": torch.__version__, "install": INSTALL}
        args.json.write_text(json.dumps({"version": 1, "suite": "eager", "peers": [peer], "rows": rows, "figures": []}))


if __name__ == "__main__":
    main()
