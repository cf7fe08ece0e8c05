import os
import re
import runpy
import subprocess

import pytest
from support import ROOT, in_cell, program

import tilery as tl

EXAMPLES = sorted(ROOT.glob("examples/python/*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_checks_itself(path):
    runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    in_cell("\n".join(blocks), f"<{page}>", {})


@pytest.mark.parametrize("name", ["founding", "flash_attention"])
def test_an_example_has_the_plan_of_its_twin_in_cpp(name, tmp_path):
    subprocess.run([program(name)], check=True, cwd=tmp_path, env=os.environ | {"TILERY_DUMP_REPRO": "dumps"})
    twin = tl.load(sorted(tmp_path.glob("dumps/*"))[0])
    example = runpy.run_path(str(ROOT / f"examples/python/{name}.py"))
    args = example["arguments"]()

    def plan(kernel):
        """Without source lines, and what names differ by in a program file."""
        return re.sub(r"\S+\.(cpp|py):[\d, ]+|\bi\d+\b|[\s._]", "", kernel.explain(*args))

    assert plan(example[twin.name]) == plan(twin)
