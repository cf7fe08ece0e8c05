"""The time and the memory that a compiled model's first call takes, each in a process of its own."""

import ctypes
import multiprocessing
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import torch
from model_cases import CASES
from results import Json

TURNS = 3


class FirstCall(NamedTuple):
    seconds: float
    memory: float  # What the process has gained, over the size of the weights.


def bytes_in_use() -> int:
    ctypes.CDLL(None).malloc_trim(0)
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


def first_call(name: str, backend: str, cores: int) -> FirstCall:
    torch.set_num_threads(cores)
    with torch.no_grad():
        case = CASES[name]()
        before, start = bytes_in_use(), time.perf_counter()
        model = torch.compile(case.model, backend=backend)
        model(*case.inputs)
    seconds = time.perf_counter() - start
    return FirstCall(seconds, (bytes_in_use() - before) / sum(weight.nbytes for weight in case.model.parameters()))


def first_call_figures(name: str, cores: int) -> list[Json]:
    """Against `aot_eager`, which traces the model in the same way, and then compiles nothing."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        turns = [
            [pool.apply(first_call, (name, backend, cores)) for backend in ("tilery", "aot_eager")]
            for _ in range(TURNS)
        ]
    ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in turns)
    seconds = statistics.median(theirs.seconds for _, theirs in turns)
    memory = statistics.median(ours.memory - theirs.memory for ours, theirs in turns)
    figures: list[Json] = [
        {"name": f"{name}, first call", "value": ratio, "unit": f"of aot_eager's {seconds:.1f} s"}
        | {"at_most": 1.25, "met": ratio <= 1.25},
        {"name": f"{name}, memory beyond aot_eager's", "value": memory, "unit": "of the weights"},
    ]
    return [figure | {"group": "models", "cores": cores} for figure in figures]
