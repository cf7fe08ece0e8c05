"""Whole models under torch.compile(backend="tilery"), checked against eager PyTorch and timed in turns with peers."""

import argparse
import ctypes
import importlib.metadata
import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from eager_suite import SPIN_SECONDS, median_seconds
from first_calls import first_call_figures
from model_cases import CASES, Case
from pytorch_peer import EAGER
from results import Json, contenders_from, figure_text, row_text

Call = Callable[[], Any]
TILERY, INDUCTOR, ONNX_RUNTIME, OPENVINO = "Tilery", "torch Inductor", "ONNX Runtime", "OpenVINO"
FROZEN = ", frozen"
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.1}
PACKAGES = {"PyTorch": "torch", ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}
INSTALL = ".cache/peers/bin/pip install onnx onnxruntime && .cache/peers/bin/pip install --no-deps openvino"


def with_inductor(case: Case, freeze: bool) -> Call:
    from torch._inductor import config

    # conda-forge's PyTorch keeps Sleef apart. Inductor's probe for vectors then fails, and it emits scalar code.
    for library in Path(sys.base_prefix, "lib").glob("libsleef.so*"):
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        config.cpp.vec_isa_ok = True
    model = torch.compile(case.model, options={"freezing": freeze})
    with config.patch(freezing=freeze):  # Dynamo reads it too.
        model(*case.inputs)
    return lambda: model(*case.inputs)


def with_onnx_runtime(case: Case, file: Path, cores: int) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    feed = {entry.name: tensor.numpy() for entry, tensor in zip(session.get_inputs(), case.inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def with_openvino(case: Case, file: Path, cores: int) -> Call:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": cores, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    feed = [tensor.numpy() for tensor in case.inputs]
    return lambda: request.infer(feed)[0]


def with_tilery(case: Case, freeze: bool) -> Call:
    model = torch.compile(case.model, backend="tilery", options={"freeze": freeze, "fallback": False})
    return lambda: model(*case.inputs)


def contenders(case: Case, cores: int, without: list[str]) -> dict[str, Call]:
    compilers = {TILERY: with_tilery} | ({} if "inductor" in without else {INDUCTOR: with_inductor})
    calls = {name + FROZEN * on: make(case, on) for name, make in compilers.items() for on in (True, False)}
    calls[EAGER] = lambda: case.model(*case.inputs)
    runtimes = {ONNX_RUNTIME: with_onnx_runtime, OPENVINO: with_openvino}
    names = [name for name in runtimes if PACKAGES[name] not in without and importlib.util.find_spec(PACKAGES[name])]
    if names and case.can_be_exported and torch.get_default_dtype() == torch.float32:
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(case.model, case.inputs, file := Path(folder, "model.onnx"), dynamo=False)
            calls |= {name: runtimes[name](case, file, cores) for name in names}
    return calls


def race(name: str, dtype: str, cores: int, args: argparse.Namespace) -> list[Json]:
    """A row with `freeze`, and one without."""
    torch.compiler.reset()
    torch.manual_seed(0)
    torch.set_num_threads(cores)
    torch.set_default_dtype(getattr(torch, dtype))
    case = CASES[name]()
    calls, expected = contenders(case, cores, args.without), case.model(*case.inputs)
    for contender, call in calls.items():
        error = (torch.as_tensor(call()) - expected).abs().max() / expected.abs().max()
        if not error < TOLERANCES[dtype]:
            raise SystemExit(f"{name}: {contender} differs from eager PyTorch by {error:.2g} of the largest element")
    rounds: dict[str, list[float]] = {contender: [] for contender in calls}
    for _ in range(args.rounds):
        for contender, call in calls.items():
            time.sleep(SPIN_SECONDS)
            rounds[contender].append(median_seconds(call, args.seconds))
    is_f32 = dtype == "float32"
    goals = dict.fromkeys([ONNX_RUNTIME, OPENVINO], case.over_best)
    goals |= {INDUCTOR: 1, INDUCTOR + FROZEN: case.over_inductor if is_f32 else 1}
    unfrozen = {contender: rounds.pop(contender) for contender in (TILERY, INDUCTOR) if contender in rounds}
    title = name if is_f32 else f"{name}, {dtype}"
    row = {"group": "models", "cores": cores, "unit": "call", "note": "batch 1"}
    return [
        row | {"name": title, "contenders": contenders_from(rounds, goals)},
        row | {"name": f"{title}, without freeze", "contenders": contenders_from(unfrozen, goals)},
    ]


def version_of(package: str) -> str | None:
    return importlib.metadata.version(package) if importlib.util.find_spec(package) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", help="the folder that holds the built package")
    parser.add_argument("--filter", default="", help='only the rows whose "models/name" holds this text')
    parser.add_argument("--skip", action="append", default=[], help="none of the rows that hold this text")
    parser.add_argument("--without", nargs="+", default=[], choices=["inductor", "onnxruntime", "openvino"])
    dtypes = list(TOLERANCES) if torch.cpu._is_avx512_bf16_supported() else ["float32"]
    parser.add_argument("--dtypes", nargs="+", default=dtypes, choices=TOLERANCES, help="default: those of this CPU")
    parser.add_argument("--cores", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=0.1, help="for each contender in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="writes the results in the format of the other benchmarks")
    args = parser.parse_args()
    sys.path.insert(0, args.package)

    print("models. A ratio is Tilery's speed over that line's, with its quartiles.")
    cores = max(args.cores)  # Inductor takes long to compile for each count.
    rows: list[Json] = []
    figures: list[Json] = []

    def wants(title: str) -> bool:
        return args.filter in f"models/{title}" and not any(text in f"models/{title}" for text in args.skip)

    for name in CASES:
        for dtype in args.dtypes if wants(name) else []:
            with torch.no_grad():
                rows += race(name, dtype, cores, args)
            print(*map(row_text, rows[-2:]), sep="\n", flush=True)
        if wants(f"{name}, first call"):
            figures += first_call_figures(name, cores)
            print(*(f"  {figure_text(figure)}" for figure in figures[-2:]), sep="\n", flush=True)
    if args.json:
        peers = [
            {"name": name, "version": version_of(package), "install": INSTALL} for name, package in PACKAGES.items()
        ]
        suite = {"version": 1, "suite": "models", "peers": peers, "rows": rows, "figures": figures}
        args.json.write_text(json.dumps(suite))


if __name__ == "__main__":
    main()
