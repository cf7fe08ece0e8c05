"""Runs Tilery's benchmarks beside their peers, lists the goals that it misses, and writes JSON and a plot.

The suites are the programs bench_NAME, `workloads` (the cases in ../shared/workloads), `python` (the package's costs),
`eager` (single ops beside eager PyTorch), `models` (whole models under torch.compile), `embed` (given --model),
`generate` and `split` (given --gguf).
The exit status is 1 if a result is wrong or a program fails. A missed goal is only reported.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytorch_peer
from generate_suite import run_models
from plot import plot
from results import BenchError, Json, headlines, summary
from split_suite import run_splits
from workload_suite import Setup, output_of, run_workloads

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    peers = ROOT / ".cache/peers/bin/python"
    python = peers if peers.exists() else Path(sys.executable)
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser("./dev bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="such as matmul, device or workloads (default: all)")
    add("--filter", default="", metavar="TEXT", help='only the rows whose "group/name" holds this text')
    add("--skip", nargs="+", default=[], metavar="TEXT", help="none of the rows that hold one of these texts")
    add("--cores", type=int, nargs="+", default=sorted({1, cpus}), metavar="N", help="core counts (default: 1 and all)")
    add("--seconds", type=float, default=0.1, metavar="S", help="for each contender in a row or round (default: 0.1)")
    add("--rounds", type=int, default=5, metavar="N", help="turns on each workload (default: 5)")
    add("--compile-all", action="store_true", help="torch.compile every workload, not just those with a goal for it")
    add("--python", type=Path, default=python, help="an interpreter with PyTorch (default: the one in .cache/peers)")
    add("--package-python", type=Path, default=python, metavar="PYTHON", help="the one that the package is built for")
    add("--model", type=Path, metavar="FOLDER", help="a BERT sentence encoder from Hugging Face, for the suite embed")
    add("--gguf", type=Path, nargs="+", default=[], metavar="FILE", help="language models, for generate and split")
    add("--shared", type=Path, default=ROOT.parent / "shared", metavar="FOLDER", help="holds workloads/ and tools/")
    add("--programs", type=Path, default=ROOT / "build/bin", metavar="FOLDER", help="holds the built programs")
    add("--json", type=Path, default=ROOT / "build/bench.json", metavar="FILE", help="(default: build/bench.json)")
    add("--plot", type=Path, default=ROOT / "build/bench.svg", metavar="FILE", help="(default: build/bench.svg)")
    args = parser.parse_args()

    known = sorted(path.name.removeprefix("bench_") for path in args.programs.glob("bench_*"))
    known += ["workloads", "eager", "models", "python", "embed", "generate", "split"]
    if unknown := [name for name in args.suites if name not in known]:
        parser.error(f"there is no suite {unknown[0]}; the suites are {', '.join(known)}")
    if args.rounds < 1 or not args.seconds >= 0 or not all(1 <= count <= cpus for count in args.cores):
        parser.error(f"--rounds must be positive, --seconds not negative, and --cores from 1 to {cpus}")
    for path in (args.json, args.plot):
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            parser.error(f"cannot write {path}")
    args.suites = args.suites or known
    return args


def run_program(command: list[object], args: argparse.Namespace) -> Json:
    """Runs a benchmark that prints its own rows."""
    print()
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        status = subprocess.run(list(map(str, [*command, "--json", results, "--cores", *args.cores]))).returncode
        if status != 0:
            raise BenchError(f"it ended with status {status}")
        return dict(json.loads(results.read_text()))


def wants(args: argparse.Namespace, row: str) -> bool:
    return args.filter in row and not any(text in row for text in args.skip)


def run_suite(name: str, args: argparse.Namespace, errors: list[str]) -> Json | None:
    setup = Setup(args.programs, args.shared, args.python, args.seconds, args.rounds, args.compile_all)
    if name == "generate":
        if not args.gguf:
            print("\ngenerate is absent: it needs --gguf, and llama-cpp-python in --python")
        models = [path for path in args.gguf if wants(args, f"generate/{path.stem}")]
        return run_models(setup, models, args.cores, errors) if models else None
    if name == "split":
        if not (args.gguf and shutil.which("mpiexec") and 2 in args.cores):
            print("\nsplit is absent: it needs --gguf, MPI, and 2 among --cores")
            return None
        models = [path for path in args.gguf if wants(args, f"split/{path.stem}")]
        return run_splits(setup, models) if models else None
    if name == "workloads":
        folders = sorted(path.parent for path in args.shared.glob("workloads/*/program.json"))
        if not folders:
            print(f"\nworkloads are absent: {args.shared} has none")
        chosen = [folder for folder in folders if wants(args, f"workloads/{folder.name}")]
        return run_workloads(setup, chosen, args.cores, errors) if chosen else None
    if name == "python":
        command = [args.package_python, "-B", ROOT / "bench/driver/python_costs.py", args.programs]
        return run_program([*command, "--seconds", args.seconds], args) if wants(args, "python/") else None
    rows = ["--filter", args.filter, *(f"--skip={text}" for text in args.skip), "--seconds", args.seconds]
    if name == "eager":
        if not pytorch_peer.is_installed(args.python):
            print(f"\neager is absent. To install PyTorch: {pytorch_peer.INSTALL}")
            return None
        suite = [args.python, "-B", ROOT / "bench/driver/eager_suite.py", "--tilery", args.programs / "tilery"]
        return run_program([*suite, *rows, "--rounds", args.rounds], args)
    if name == "models":
        if not pytorch_peer.is_installed(args.package_python, "transformers"):
            print(f"\nmodels are absent. To install PyTorch: {pytorch_peer.INSTALL} transformers")
            return None
        suite = [args.package_python, "-B", ROOT / "bench/driver/models_suite.py", args.programs.parent / "python"]
        return run_program([*suite, *rows, "--rounds", args.rounds], args)
    if name != "embed":
        return run_program([args.programs / f"bench_{name}", *rows], args)
    if not args.model:
        print("\nembed is absent: it needs --model, and sentence-transformers and onnxruntime in --python")
    if not args.model or not wants(args, "encoder/"):
        return None
    return run_program([args.python, ROOT / "bench/embed.py", args.model, "--embed", args.programs / "embed"], args)


def main() -> int:
    args = parse_arguments()
    os.environ.pop("OPENBLAS_CORETYPE", None)  # It would hold OpenBLAS to the kernels of another CPU.
    machine = output_of(args.programs / "describe_machine").strip()
    print(f"On {machine}")
    suites: list[Json] = []
    errors: list[str] = []
    for name in args.suites:
        try:
            suites += filter(None, [run_suite(name, args, errors)])
        except (BenchError, OSError) as error:
            errors.append(f"{name}: {error}")
    results = {"version": 1, "machine": machine, "suites": suites, "errors": errors}
    args.json.write_text(json.dumps(results, indent=1) + "\n")
    args.plot.write_text(plot(suites, machine), encoding="utf-8")
    print(f"\n{headlines(suites, machine)}\n\n{summary(suites)}\nWrote {args.json} and {args.plot}")
    for message in errors:
        print(f"FAILED {message}", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
