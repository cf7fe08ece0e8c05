"""Checks each workload, and then times it in turns with PyTorch and with the limits of the hardware."""

import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytorch_peer
from pytorch_peer import COMPILED, EAGER, IN_F32, PyTorch
from results import COPY_BANDWIDTH, FMA_PEAK, READ_BANDWIDTH, BenchError, Json, contenders_from, figure_text, row_text
from workload import NO_SUPER_KERNELS, UNCOMPILED, Workload

MIB = 2**20
FAR_BEHIND = 3
"""A mode of PyTorch that takes this many times as long as another is timed only once, as it may take minutes."""


@dataclass(frozen=True)
class Setup:
    programs: Path
    shared: Path
    python: Path
    seconds: float
    rounds: int
    compile_all: bool


def output_of(*command: object) -> str:
    finished = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if finished.returncode != 0:
        raise BenchError(finished.stderr.strip() or f"{command[0]} ended with status {finished.returncode}")
    return finished.stdout


class Race:
    def __init__(self, setup: Setup, workload: Workload, cores: int, pytorch: PyTorch | None) -> None:
        self.setup, self.workload, self.cores, self.pytorch = setup, workload, cores, pytorch
        self.footprint = workload.input_bytes() + self._check()
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.reports: list[Json] = []
        for _ in range(setup.rounds):
            self._time_tilery()
            self._time_limits()
            self._time_pytorch()

    def _tilery(self, command: str, *arguments: object) -> str:
        return output_of(
            self.setup.programs / "tilery", command, self.workload.folder, "--cores", self.cores, *arguments
        )

    def _check(self) -> int:
        """Compares the outputs with PyTorch's, or else with the interpreter's, and gives their bytes."""
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "outputs.safetensors")
            self._tilery("run", "-o", outputs, "--set", f"check_accuracy={self.pytorch is None}")
            if self.pytorch:
                self.pytorch.check(self.workload.folder, outputs)
            return outputs.stat().st_size

    def _time_tilery(self) -> None:
        bench = ["bench", "--json", f"--seconds={self.setup.seconds}"]
        self.reports.append(json.loads(self._tilery(*bench)))
        self.seconds["Tilery"].append(self.reports[-1]["median_ms"] / 1e3)
        if self.workload.has_super_kernels():
            report = json.loads(self._tilery(*bench, "--set", "super_kernels=false"))
            self.seconds[NO_SUPER_KERNELS].append(report["median_ms"] / 1e3)

    def _time_limits(self) -> None:
        work = {name: self.footprint for name in (READ_BANDWIDTH, COPY_BANDWIDTH) if name in self.workload.goals.speed}
        footprint = self.footprint if work else 0
        if operations := self.workload.float_operations():
            work[FMA_PEAK] = operations
        if work:
            rates = json.loads(output_of(self.setup.programs / "measure_limits", self.cores, footprint))
            for name in sorted(work.keys() & rates.keys()):
                self.seconds[name].append(work[name] / rates[name])

    def _time_pytorch(self) -> None:
        if not self.pytorch:
            return
        goals = self.workload.goals.speed
        wanted = {
            EAGER: True,
            IN_F32: self.workload.has_halves(),
            COMPILED: COMPILED in goals or self.setup.compile_all,
        }
        firsts = {mode: self.seconds[mode][0] for mode in wanted if mode in self.seconds}
        for mode in filter(wanted.get, wanted):
            if mode not in firsts or mode in goals or firsts[mode] < FAR_BEHIND * min(firsts.values()):
                taken = self.pytorch.seconds(self.workload.folder, mode, self.cores, self.setup.seconds)
                self.seconds[mode].append(taken)

    def row(self) -> Json:
        goals = dict(self.workload.goals.speed)
        uncompiled = [mode for mode in (EAGER, IN_F32) if mode in self.seconds]
        if UNCOMPILED in goals and uncompiled:
            goals[min(uncompiled, key=lambda mode: statistics.median(self.seconds[mode]))] = goals[UNCOMPILED]
        row = {"group": "workloads", "name": self.workload.name, "cores": self.cores, "unit": "call"}
        return row | {"note": self.reports[0]["backend"], "contenders": contenders_from(self.seconds, goals)}

    def figures(self) -> Iterator[Json]:
        goals = self.workload.goals
        yield self._figure("compile", statistics.median(r["compile_ms"] for r in self.reports), "ms", goals.compile_ms)
        needed = (self.footprint + self.workload.input_bytes(only_constants=True)) / MIB
        beyond = max(report["peak_memory_mib"] for report in self.reports) - needed
        yield self._figure("other memory", beyond, "MiB", 16 * (self.cores if goals.scratch_is_per_core else 1))

    def _figure(self, name: str, value: float, unit: str, at_most: float) -> Json:
        figure = {"group": "workloads", "name": f"{self.workload.name} {name}", "cores": self.cores}
        return figure | {"value": value, "unit": unit, "at_most": at_most, "met": value <= at_most}


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keeps the processes that start meanwhile to the same CPUs."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run_workloads(setup: Setup, folders: list[Path], core_counts: list[int], errors: list[str]) -> Json:
    """A workload that fails or is wrong gets an entry in `errors`, and no row."""
    peer: Json = {"name": "PyTorch", "version": None, "install": pytorch_peer.INSTALL}
    suite: Json = {"version": 1, "suite": "workloads", "peers": [peer], "rows": [], "figures": []}
    print("\nworkloads. A ratio is Tilery's speed over that line's, with its quartiles.")
    for cores in core_counts:
        with on_cores(cores), pytorch_peer.start_pytorch(setup.python, setup.shared / "tools/reference") as pytorch:
            peer["version"] = pytorch.version if pytorch else None
            for folder in folders:
                try:
                    race = Race(setup, Workload(folder), cores, pytorch)
                except BenchError as error:
                    errors.append(f"workloads/{folder.name}: {error}")
                    print(f"  FAILED {errors[-1]}")
                    continue
                suite["rows"].append(race.row())
                suite["figures"] += race.figures()
                print(row_text(race.row()), *(f"    {figure_text(figure)}" for figure in race.figures()), sep="\n")
    return suite
