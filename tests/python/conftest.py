import numpy as np
import pytest


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed; docs/python.md says how to add it")


@pytest.fixture
def random():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.uniform(-1, 1, shape).astype(np.float32)
