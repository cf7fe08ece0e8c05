"""Runs commands of the PyTorch evaluator in one process, so that each round need not import PyTorch and load its case.

    python pytorch_server.py REFERENCE_FOLDER

Each line of stdin is a command line as a JSON list. Each answer is a line of JSON with its status and its output.
"""

import contextlib
import functools
import importlib
import importlib.util
import io
import json
import sys
from pathlib import Path
from typing import Any


def load_evaluator(folder: Path) -> Any:
    sys.path.insert(0, str(folder))
    spec = importlib.util.spec_from_file_location("reference", folder / "__main__.py")
    assert spec and spec.loader
    evaluator: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(evaluator)
    load_case = evaluator.load_case

    def load_afresh(case: Path) -> Any:
        # After a few recompilations of one function, torch.compile would fall back to eager without a word.
        importlib.import_module("torch").compiler.reset()
        return load_case(case)

    evaluator.load_case = functools.lru_cache(maxsize=1)(load_afresh)
    return evaluator


def main() -> None:
    evaluator = load_evaluator(Path(sys.argv[1]))
    print(json.dumps({"status": 0, "output": evaluator.torch.__version__}), flush=True)
    for line in sys.stdin:
        sys.argv[1:] = json.loads(line)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                status = evaluator.main()
            except Exception as error:
                status = 2
                print(f"{type(error).__name__}: {error}")
        print(json.dumps({"status": status, "output": output.getvalue()}), flush=True)


if __name__ == "__main__":
    main()
