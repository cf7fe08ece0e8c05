"""PyTorch's own database of ops and their sample inputs. No entry may be wrong, with or without fallback."""

import copy

import pytest
import torch
from against_eager import compiled, slow

from tilery.torch.segment import transcript

pytest.importorskip("expecttest", reason="expecttest is not installed")
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = 4
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.float16: 4e-3}


def entries(dtype):
    return [entry for entry in op_db if dtype in entry.supported_dtypes("cpu")]


def samples_of(entry, dtype):
    """Spread over the entry's list, which starts with the plain ones and ends with the odd ones."""
    torch.manual_seed(0)
    every = [(sample.input, sample.args, sample.kwargs) for sample in entry.sample_inputs("cpu", dtype)]
    return [every[i] for i in sorted({(len(every) - 1) * i // (SAMPLES - 1) for i in range(SAMPLES)})] if every else []


def outcome(run, samples):
    torch.manual_seed(1)
    return run(copy.deepcopy(samples))


def runs_whole(entry, dtype):
    """Whether all of it ran in one graph without fallback. It raises if a result is wrong."""
    op, samples = entry.op, samples_of(entry, dtype)

    def function(samples):
        return [op(first, *args, **kwargs) for first, args, kwargs in samples]

    try:
        expected = outcome(function, samples)
    except (RuntimeError, AssertionError):  # The samples cannot be copied, or this build of PyTorch lacks the op.
        return False
    torch.compiler.reset()
    token = transcript.set(lines := [])
    try:
        got = outcome(compiled(function, fallback=True), samples)
    except Exception as error:
        # What PyTorch cannot trace as one graph never reaches a back end.
        torch.compiler.reset()
        with pytest.raises(type(error)):
            outcome(torch.compile(function, backend="aot_eager", fullgraph=True), samples)
        return False
    finally:
        transcript.reset(token)
    if "empty" not in entry.name:
        tolerance = TOLERANCES.get(dtype, 1e-4)
        torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    return any(line.startswith("graph, with 0 ") for line in lines)


@pytest.mark.parametrize("entry", entries(torch.float32)[::40], ids=lambda entry: entry.full_name)
def test_a_sample_of_the_entries_is_right(entry):
    runs_whole(entry, torch.float32)


@slow
def test_no_entry_is_wrong_and_most_need_no_fallback():
    whole, wrong = 0, {}
    for entry in entries(torch.float32):
        try:
            whole += runs_whole(entry, torch.float32)
        except (Exception, pytest.fail.Exception) as error:
            wrong[entry.full_name] = str(error)
    print(f"{whole} of {len(entries(torch.float32))} entries need no fallback")
    assert wrong == {}
    assert whole >= 380
