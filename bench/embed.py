"""Checks the `embed` example against sentence-transformers, and times it beside PyTorch and ONNX Runtime.

    python bench/embed.py FOLDER [--embed build/bin/embed] [--cores 1 2] [--json FILE]

FOLDER is a Hugging Face model such as sentence-transformers/all-MiniLM-L6-v2; ONNX Runtime runs its onnx/model.onnx.
Tilery is timed through pipes, from text to text. The peers are timed from token ids to embeddings.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import sentence_transformers
import torch
import transformers

Json = dict[str, Any]
Call = Callable[[], object]

SHAPES = {"1x32": (1, 32), "8x128": (8, 128)}
LEAST_SPEEDUP, MOST_ERROR, MOST_START_MS = 1.2, 1e-4, 200.0
SAMPLES = [
    "A tile is its valid region.",
    "",
    "Ça coûte très cher à Zürich, señor!",
    "東京は日本の首都です。 🙂 [MASK]",
    "Far more words than the model has positions for. " * 100,
]


class Model:
    def __init__(self, folder: Path, program: Path) -> None:
        self.folder = folder
        self.command = [str(program), str(folder)]
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.bert = transformers.AutoModel.from_pretrained(folder).eval()

    def tokens(self, sentences: list[str]) -> dict[str, np.ndarray]:
        longest = min(self.tokenizer.model_max_length, self.bert.config.max_position_embeddings)
        encoded = self.tokenizer(sentences, padding=True, truncation=True, max_length=longest, return_tensors="np")
        return {"token_type_ids": np.zeros_like(encoded["input_ids"]), **encoded}

    def sentences(self, count: int, length: int) -> list[str]:
        words = sorted(word for word in self.tokenizer.get_vocab() if word.isascii() and word.isalpha())
        sentences = [" ".join(random.Random(seed).choices(words, k=length - 2)) for seed in range(count)]
        assert self.tokens(sentences)["attention_mask"].sum() == count * length
        return sentences

    def pytorch(self, tokens: dict[str, np.ndarray]) -> np.ndarray:
        with torch.inference_mode():
            states = self.bert(**{name: torch.from_numpy(ids) for name, ids in tokens.items()}).last_hidden_state
        return pooled(states.numpy(), tokens)

    @contextmanager
    def tilery(self, cores: int) -> Iterator[Callable[[list[str]], list[bytes]]]:
        environment = os.environ | {"TILERY_CORES": str(cores)}
        with subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:

            def ask(sentences: list[str]) -> list[bytes]:
                assert process.stdin and process.stdout
                process.stdin.write("".join(f"{sentence}\n" for sentence in sentences).encode())
                process.stdin.flush()
                answers = [process.stdout.readline() for _ in sentences]
                if not all(answers):
                    raise RuntimeError("embed stopped without an answer")
                return answers

            yield ask


def pooled(states: np.ndarray, tokens: dict[str, np.ndarray]) -> np.ndarray:
    sums = (states * tokens["attention_mask"][:, :, None].astype(np.float32)).sum(1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def greatest_error(model: Model) -> float:
    sentences = SAMPLES + model.sentences(3, 128)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "embeddings.npy")
        subprocess.run([*model.command, "-o", str(path)], input="\n".join(sentences).encode(), check=True)
        reference = sentence_transformers.SentenceTransformer(str(model.folder), device="cpu")
        # A plain transformers folder says nothing of scaling, and embed then gives length 1.
        expected = reference.encode(sentences, normalize_embeddings=not (model.folder / "modules.json").exists())
        return float(np.abs(np.load(path) - expected).max())


def milliseconds_to_first_result(model: Model, cores: int) -> float:
    start = time.perf_counter()
    with model.tilery(cores) as ask:
        ask(SAMPLES[:1])
        return (time.perf_counter() - start) * 1e3


def median_seconds(call: Call, seconds: float) -> float:
    time.sleep(0.1)  # The threads of the contender before spin for a while.
    call()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def spread(values: list[float]) -> Json:
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return {"median": median, "low": low, "high": high}


def race(calls: dict[str, Call], rounds: int) -> list[Json]:
    """The contenders take turns, so that a change in the machine's load meets them all."""
    turns = [{name: median_seconds(call, 0.2) for name, call in calls.items()} for _ in range(rounds)]
    contenders = []
    for name in calls:
        seconds = [turn[name] for turn in turns]
        entry = {"name": name, "seconds": statistics.median(seconds), "rate": spread([1 / each for each in seconds])}
        line = f"    {name:<14}{statistics.median(seconds) * 1e3:9.2f} ms"
        if name != "Tilery":
            ratio = spread([turn[name] / turn["Tilery"] for turn in turns])
            entry |= {"ratio": ratio, "at_least": LEAST_SPEEDUP, "met": ratio["median"] >= LEAST_SPEEDUP}
            line += "  {median:.2f}x ({low:.2f} to {high:.2f})".format(**ratio)
        print(line, flush=True)
        contenders.append(entry)
    return contenders


def timed_row(model: Model, shape: str, cores: int, rounds: int) -> Json:
    sentences = model.sentences(*SHAPES[shape])
    tokens = model.tokens(sentences)
    torch.set_num_threads(cores)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    session = onnxruntime.InferenceSession(model.folder / "onnx/model.onnx", options, ["CPUExecutionProvider"])
    print(f"  batch x tokens = {shape}, cores = {cores}:")
    with model.tilery(cores) as ask:
        calls: dict[str, Call] = {
            "Tilery": lambda: ask(sentences),
            "ONNX Runtime": lambda: pooled(session.run(None, tokens)[0], tokens),
            "PyTorch": lambda: model.pytorch(tokens),
        }
        contenders = race(calls, rounds)
    return {"group": "encoder", "name": shape, "cores": cores, "unit": "call", "note": "", "contenders": contenders}


def figure(name: str, cores: int, value: float, unit: str, at_most: float) -> Json:
    print(f"  {name}: {value:.3g} {unit}", flush=True)
    entry = {"group": "encoder", "name": name, "cores": cores, "value": value, "unit": unit}
    return entry | {"at_most": at_most, "met": value <= at_most}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embed", type=Path, default=Path("build/bin/embed"), help="the example's program")
    parser.add_argument("--cores", type=int, nargs="+", default=[len(os.sched_getaffinity(0))])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rounds", type=int, default=7, help="turns of each contender, at least 2")
    parser.add_argument("--json", type=Path, help="writes the results in the format of the other benchmarks")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2")

    model, cores = Model(args.folder, args.embed), max(args.cores)
    error = figure("greatest difference from sentence-transformers", cores, greatest_error(model), "", MOST_ERROR)
    start_ms = statistics.median(milliseconds_to_first_result(model, cores) for _ in range(5))
    figures = [error, figure("process start to first result", cores, start_ms, "ms", MOST_START_MS)]
    rows = [timed_row(model, shape, count, args.rounds) for shape in args.shapes for count in args.cores]
    if args.json:
        modules = (torch, transformers, onnxruntime)
        peers = [
            {"name": m.__name__, "version": m.__version__, "install": f"pip install {m.__name__}"} for m in modules
        ]
        results = {"version": 1, "suite": "embed", "peers": peers, "rows": rows, "figures": figures}
        args.json.write_text(json.dumps(results, indent=1) + "\n")
    return 0 if error["met"] else 1


if __name__ == "__main__":
    sys.exit(main())
