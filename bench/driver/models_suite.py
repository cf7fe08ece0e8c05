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
from model_cases import CASES, Case
from pytorch_peer import EAGER
from results import Json, contenders_from, row_text

Call = Callable[[], Any]
INDUCTOR, ONNX_RUNTIME, OPENVINO = "torch Inductor, frozen", "ONNX Runtime", "OpenVINO"
PACKAGES = {"PyTorch": "torch", ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}
INSTALL = ".cache/peers/bin/pip install onnx onnxruntime && .cache/peers/bin/pip install --no-deps openvino"


def with_inductor(case: Case) -> Call:
    from torch._inductor import config

    # conda-forge's PyTorch keeps Sleef apart. Inductor's probe for vectors then fails, and it emits scalar code.
    for library in Path(sys.base_prefix, "lib").glob("libsleef.so*"):
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        config.cpp.vec_isa_ok = True
    model = torch.compile(case.model)
    with config.patch(freezing=True):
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


def contenders(case: Case, cores: int, without: list[str]) -> dict[str, Call]:
    def with_tilery(freeze: bool) -> Call:
        model = torch.compile(case.model, backend="tilery", options={"freeze": freeze, "fallback": False})
        return lambda: model(*case.inputs)

    calls = {"Tilery, frozen": with_tilery(True), "Tilery": with_tilery(False), EAGER: lambda: case.model(*case.inputs)}
    if "inductor" not in without:
        calls[INDUCTOR] = with_inductor(case)
    runtimes = {ONNX_RUNTIME: with_onnx_runtime, OPENVINO: with_openvino}
    names = [name for name in runtimes if PACKAGES[name] not in without and importlib.util.find_spec(PACKAGES[name])]
    if names and case.can_be_exported:
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(case.model, case.inputs, file := Path(folder, "model.onnx"), dynamo=False)
            calls |= {name: runtimes[name](case, file, cores) for name in names}
    return calls


def race(name: str, cores: int, args: argparse.Namespace) -> Json:
    torch.compiler.reset()
    torch.manual_seed(0)
    torch.set_num_threads(cores)
    case = CASES[name]()
    calls, expected = contenders(case, cores, args.without), case.model(*case.inputs)
    for contender, call in calls.items():
        error = (torch.as_tensor(call()) - expected).abs().max() / expected.abs().max()
        if not error < 1e-3:
            raise SystemExit(f"{name}: {contender} differs from eager PyTorch by {error:.2g} of the largest element")
    rounds: dict[str, list[float]] = {contender: [] for contender in calls}
    for _ in range(args.rounds):
        for contender, call in calls.items():
            time.sleep(SPIN_SECONDS)
            rounds[contender].append(median_seconds(call, args.seconds))
    goals = dict.fromkeys([ONNX_RUNTIME, OPENVINO], case.over_best) | {INDUCTOR: case.over_inductor}
    row = {"group": "models", "name": name, "cores": cores, "unit": "call", "note": "f32, batch 1"}
    return row | {"contenders": contenders_from(rounds, goals)}


def version_of(package: str) -> str | None:
    return importlib.metadata.version(package) if importlib.util.find_spec(package) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", help="the folder that holds the built package")
    parser.add_argument("--filter", default="", help='only the rows whose "models/name" holds this text')
    parser.add_argument("--skip", action="append", default=[], help="none of the rows that hold this text")
    parser.add_argument("--without", nargs="+", default=[], choices=["inductor", "onnxruntime", "openvino"])
    parser.add_argument("--cores", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=0.1, help="for each contender in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="writes the results in the format of the other benchmarks")
    args = parser.parse_args()
    sys.path.insert(0, args.package)

    print("models. A ratio is the speed of Tilery, frozen, over that line's, with its quartiles.")
    rows = []
    for name in CASES:
        title = f"models/{name}"
        if args.filter in title and not any(text in title for text in args.skip):
            with torch.no_grad():  # On the most cores alone, as Inductor takes long to compile for each count.
                rows.append(race(name, max(args.cores), args))
            print(row_text(rows[-1]), flush=True)
    if args.json:
        peers = [
            {"name": name, "version": version_of(package), "install": INSTALL} for name, package in PACKAGES.items()
        ]
        args.json.write_text(json.dumps({"version": 1, "suite": "models", "peers": peers, "rows": rows, "figures": []}))


if __name__ == "__main__":
    main()
