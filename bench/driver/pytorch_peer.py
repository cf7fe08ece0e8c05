"""PyTorch as the judge of results and as a peer, through pytorch_server.py."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from results import BenchError

INSTALL = "micromamba create -y -p .cache/peers -c conda-forge python=3.12 pytorch-cpu numpy safetensors"

EAGER, IN_F32, COMPILED = "PyTorch eager", "PyTorch in f32", "torch.compile"
MODE_FLAGS = {EAGER: [], IN_F32: ["--f32"], COMPILED: ["--compile"]}


class PyTorch:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.version = self._answer()

    def check(self, case: Path, outputs: Path) -> None:
        self._ask(["compare", str(case), str(outputs)])

    def seconds(self, case: Path, mode: str, cores: int, duration: float) -> float:
        """The median time of one launch."""
        report = self._ask(["bench", str(case), f"--threads={cores}", f"--seconds={duration}", *MODE_FLAGS[mode]])
        return float(json.loads(report.splitlines()[-1])["median_ms"]) / 1e3

    def _ask(self, command: list[str]) -> str:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> str:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise BenchError("the PyTorch evaluator has stopped")
        # Its threads would spin for a while, on the cores of the next contender.
        self._process.send_signal(signal.SIGSTOP)
        answer = json.loads(line)
        if answer["status"] != 0:
            raise BenchError(f"the PyTorch evaluator says: {answer['output'].strip()}")
        return str(answer["output"])


def is_installed(python: Path, *more: str) -> bool:
    has_modules = f"all(map(importlib.util.find_spec, {['torch', 'numpy', 'safetensors', *more]}))"
    probe = f"import importlib.util, sys; sys.exit(not (sys.version_info >= (3, 12) and {has_modules}))"
    return python.exists() and subprocess.run([python, "-c", probe]).returncode == 0


@contextmanager
def start_pytorch(python: Path, evaluator: Path) -> Iterator[PyTorch | None]:
    """None if PyTorch or the evaluator is absent."""
    if not evaluator.is_dir() or not is_installed(python):
        yield None
        return
    command = [str(python), "-B", str(Path(__file__).with_name("pytorch_server.py")), str(evaluator)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield PyTorch(process)
        finally:
            process.kill()
