import linecache
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tilery as tl

ROOT = Path(__file__).parents[2]


def refused(function, *args, says, at=None):
    """The kernel must raise a tl.Error that says this, on the line that holds the text `at`."""
    kernel = function if isinstance(function, tl.Kernel) else tl.jit(function)
    with pytest.raises(tl.Error, match=says) as caught:
        kernel(*args)
    error = caught.value
    assert str(error).startswith(f"{error.file}:{error.line}: ")
    assert Path(error.file).parent == Path(__file__).parent
    assert at is None or at in linecache.getline(error.file, error.line)


def in_cell(text, name, namespace):
    """Runs the text as a notebook does: its lines are in no file, but in linecache."""
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), namespace)
    return namespace


def run_script(path, cwd=None):
    """Gives what it prints. It must end well, and print nothing to stderr."""
    result = subprocess.run([sys.executable, "-B", path], capture_output=True, text=True, cwd=cwd, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def program(name):
    path = Path(os.environ.get("TILERY_BIN", ROOT / "build/bin"), name)
    if not path.exists():
        pytest.skip(f"{path} is not built")
    return path
