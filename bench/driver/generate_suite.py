"""Checks the example `generate` against llama.cpp on each GGUF file, and then times the two in turns."""

import array
import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from results import READ_BANDWIDTH, BenchError, Json, contenders_from, figure_text, row_text
from workload_suite import MIB, Setup, on_cores, output_of

PEER, INSTALL = "llama.cpp", ".cache/peers/bin/pip install llama-cpp-python"
PROMPT, TOKENS, DEPTH = 512, 64, 2048
PREFILL, DECODE, DEEP_DECODE = f"prefill of {PROMPT}", "decode", f"decode after {DEPTH}"
TEXT = "The quick brown fox jumps over the lazy dog, and then"
MOST_DIVERGENCE = 0.02
"""In nats a token. Both programs round their activations, so they differ a little."""
GOALS = {
    "135m.*q4_0": {DECODE: 1.35, DEEP_DECODE: 1.5},
    "135m.*q8_0": {DECODE: 1.2},
    "360m.*q4_0": {DECODE: 1.25},
    "1b.*q4_k_m": {DECODE: 1.1},
}
"""For the files whose names match. A file is timed deep in its context only if it has a goal there."""


def log_probabilities(path: Path) -> list[list[float]]:
    """Of each row of the f32 logits in an npy file."""
    header, _, data = path.read_bytes()[10:].partition(b"\n")
    logits, words = array.array("f", data), int(re.findall(rb"\(\d+, *(\d+)", header)[0])
    rows = []
    for start in range(0, len(logits), words):
        row = logits[start : start + words]
        peak = max(row)
        log_total = peak + math.log(sum(math.exp(logit - peak) for logit in row))
        rows.append([logit - log_total for logit in row])
    return rows


def report_of(*command: object) -> Json:
    """What `generate --bench` prints, and the peak memory of the largest process."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        _, status, usage = os.wait4(process.pid, 0)  # Its one line fits the pipe.
        printed = process.communicate()[0]
    if status != 0:
        raise BenchError(f"generate ended with status {os.waitstatus_to_exitcode(status)}")
    return dict(json.loads(printed)) | {"peak_mib": usage.ru_maxrss * 1024 / MIB}


class ModelRace:
    def __init__(self, setup: Setup, model: Path, cores: int) -> None:
        self.setup, self.model, self.cores = setup, model, cores
        self.ours: list[object] = [setup.programs / "generate", model, "--cores", cores]
        self.theirs: list[object] = [setup.python, setup.shared / "tools/llama_peer.py", model, "--cores", cores]
        self.goals = next((dict(goals) for name, goals in GOALS.items() if re.search(name, model.name.lower())), {})
        self.seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.first_token_seconds: list[float] = []
        self.mib_beyond_cache: list[float] = []
        self.divergence = self._check()
        for _ in range(setup.rounds):
            self._take_turns()

    def _check(self) -> float:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, "ours.npy"), Path(folder, "theirs.npy")]
            for command, path in zip((self.ours, self.theirs), paths, strict=True):
                output_of(*command, "--prompt", TEXT, "--logits", path)
            ours, theirs = map(log_probabilities, paths)
        if len(ours) != len(theirs):
            raise BenchError(f"the prompt has {len(ours)} tokens, but {len(theirs)} in {PEER}")
        divergence = statistics.mean(
            sum(math.exp(p) * (p - q) for p, q in zip(peer, own, strict=True))
            for peer, own in zip(theirs, ours, strict=True)
        )
        if not divergence <= MOST_DIVERGENCE:
            raise BenchError(f"its logits have a KL divergence of {divergence:.3g} from those of {PEER}")
        return divergence

    def _bench_ours(self, *arguments: object) -> Json:
        report = report_of(*self.ours, *arguments)
        self.mib_beyond_cache.append(report["peak_mib"] - report["cache_bytes"] / MIB)
        return report

    def _bench_both(self, *arguments: object) -> dict[str, Json]:
        return {"Tilery": self._bench_ours(*arguments), PEER: json.loads(output_of(*self.theirs, *arguments))}

    def _take_turns(self) -> None:
        reports = self._bench_both("--bench", PROMPT, TOKENS)
        self.goals[PREFILL] = 2 if "VNNI" in reports[PEER]["features"] else 1.3
        for name, report in reports.items():
            self.seconds[PREFILL][name].append(1 / report["prefill_tokens_per_s"])
            self.seconds[DECODE][name].append(1 / report["decode_tokens_per_s"])
        size = self.model.stat().st_size
        rates = json.loads(output_of(self.setup.programs / "measure_limits", self.cores, size))
        self.seconds[DECODE][READ_BANDWIDTH].append(size / rates[READ_BANDWIDTH])
        if DEEP_DECODE in self.goals:
            for name, report in self._bench_both("--bench", 1, TOKENS, "--depth", DEPTH).items():
                self.seconds[DEEP_DECODE][name].append(1 / report["decode_tokens_per_s"])
        start = time.perf_counter()
        output_of(*self.ours, "--prompt", "Hello", "--tokens", 1)
        self.first_token_seconds.append(time.perf_counter() - start)

    def _labels(self, name: str) -> Json:
        return {"group": "generate", "name": f"{self.model.stem} {name}", "cores": self.cores}

    def rows(self) -> Iterator[Json]:
        for name, seconds in self.seconds.items():
            goals = {READ_BANDWIDTH: 0.85} | ({PEER: self.goals[name]} if name in self.goals else {})
            details = {"unit": "token", "note": f"KL divergence {self.divergence:.1e}"}
            yield self._labels(name) | details | {"contenders": contenders_from(seconds, goals)}

    def figures(self) -> Iterator[Json]:
        for name, value, unit, at_most in (
            ("first token", statistics.median(self.first_token_seconds), "s", 1),
            ("peak memory less cache", max(self.mib_beyond_cache), "MiB", 1.2 * self.model.stat().st_size / MIB + 64),
        ):
            yield self._labels(name) | {"value": value, "unit": unit, "at_most": at_most, "met": value <= at_most}


def run_models(setup: Setup, models: list[Path], core_counts: list[int], errors: list[str]) -> Json:
    """A model that fails or is wrong gets an entry in `errors`, and no row."""
    peer: Json = {"name": PEER, "version": None, "install": INSTALL}
    suite: Json = {"version": 1, "suite": "generate", "peers": [peer], "rows": [], "figures": []}
    try:
        peer["version"] = output_of(setup.python, "-c", "import llama_cpp; print(llama_cpp.__version__)").strip()
    except BenchError:
        return suite
    print("\ngenerate. Times are for one token. A ratio is Tilery's speed over that line's, with its quartiles.")
    for cores in core_counts:
        for model in models:
            try:
                with on_cores(cores):
                    race = ModelRace(setup, model, cores)
            except BenchError as error:
                errors.append(f"generate/{model.stem}: {error}")
                print(f"  FAILED {errors[-1]}")
                continue
            suite["rows"] += race.rows()
            suite["figures"] += race.figures()
            print(*map(row_text, race.rows()), *(f"  {figure_text(figure)}" for figure in race.figures()), sep="\n")
    return suite
