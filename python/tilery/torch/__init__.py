"""Tilery for PyTorch's models and tensors. `torch.compile(backend="tilery")` needs no import. See docs/pytorch.md."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch.fx.traceback

from .backend import backend as _backend
from .custom import custom_op
from .library import FUNCTIONS as _FUNCTIONS
from .segment import transcript as _transcript
from .values import SCOPE as _SCOPE

globals().update(_FUNCTIONS)
__all__ = ["custom_op", "explain", "super_kernel", *_FUNCTIONS]


def super_kernel(name: str) -> AbstractContextManager[object]:
    """In a model that Tilery compiles, the ops inside run as one unit without barriers. Elsewhere it does nothing."""
    return torch.fx.traceback.annotate({_SCOPE: name})


def explain(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Runs the model once, and gives its graphs, what fell back and why, and the plans of its kernels.

    A model that is compiled already keeps its options.
    """
    is_compiled = hasattr(model, "_torchdynamo_orig_callable")
    lines: list[str] = []
    token = _transcript.set(lines)
    try:
        (model if is_compiled else torch.compile(model, backend=_backend))(*args, **kwargs)
    finally:
        _transcript.reset(token)
    return "\n".join(lines or ["no graph reached Tilery"]) + "\n"
