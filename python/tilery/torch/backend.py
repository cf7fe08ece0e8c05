"""What `torch.compile(backend="tilery")` calls, through the package's entry point."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

import tilery as tl

from .custom import is_custom
from .freezing import weights_of
from .nodes import is_number, line_of, tensors_of
from .overlaps import guarded_against_overlaps
from .program import Program
from .rewrites import rewrite
from .segment import transcript
from .settings import Settings, settings_from
from .table import aten
from .trial import faults_of


def is_bookkeeping(node: Node) -> bool:
    """Whether it works on sizes, or on Python's floats, which a graph holds as f64 tensors of rank 0."""
    tensors = tensors_of(node)
    if any(tensor.dtype is torch.float64 for tensor in tensors) and all(tensor.ndim == 0 for tensor in tensors):
        return True
    return not tensors or (is_number(node) and node.target is not aten._local_scalar_dense.default)


def compile_aten(module: GraphModule, weights: set[Node], settings: Settings) -> Callable[[list[Any]], Any]:
    rewrite(module.graph)
    faults = faults_of(module.graph)
    fallbacks = [
        tl.Error(f"{node.target}: {fault}", *line_of(node) or ("", 0))
        for node, fault in faults.items()
        if not is_bookkeeping(node) and not is_custom(node)
    ]
    if fallbacks and not settings.fallback:
        first = fallbacks[0]
        raise tl.Error(f"{first.cause}. With the option fallback, PyTorch would run it", first.file, first.line)
    program = Program(module, faults, weights, settings).run

    def run(args: list[Any]) -> Any:
        if (lines := transcript.get()) is not None:
            lines.append(f"graph, with {len(fallbacks)} of its ops left to PyTorch")
            lines += [f"  falls back: {fallback}" for fallback in fallbacks]
            lines.append(module.graph.python_code("self").src.strip())
        return program(*args)

    run._boxed_call = True
    return run


def backend(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, object] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    if mode is not None:
        raise tl.Error(f'the back end has no mode "{mode}"; for the best speed, pass options={{"freeze": True}}')
    settings = settings_from(options or {})
    mutations: list[bool] = []

    def forward(graph: GraphModule, examples: Sequence[Any]) -> Callable[[list[Any]], Any]:
        facts = TracingContext.get().fw_metadata
        mutations[:] = [info.mutates_data for info in facts.input_info]
        weights = weights_of(graph.graph, facts.static_input_indices) if settings.freeze else set()
        return compile_aten(graph, weights, settings)

    def backward(graph: GraphModule, examples: Sequence[Any]) -> Callable[[list[Any]], Any]:
        return compile_aten(graph, set(), settings)

    compiler = aot_autograd(fw_compiler=forward, bw_compiler=backward, keep_inference_input_mutations=True)
    compiled = compiler(module, inputs)
    return guarded_against_overlaps(compiled, module, inputs, mutations, settings) if any(mutations) else compiled
