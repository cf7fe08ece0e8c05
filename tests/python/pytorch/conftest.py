import importlib.util

import pytest

if importlib.util.find_spec("torch") is None:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def fresh_compiler(torch):
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
