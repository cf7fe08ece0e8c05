"""What `torch.compile(backend="tilery")` calls, through the package's entry point."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.schemas import OutputType, ViewAndMutationMeta
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext
from torch.fx import GraphModule, Node
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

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


class Compiled(NamedTuple):
    run: Callable[..., Any]
    is_all_tilerys: bool

    def boxed(self) -> Callable[[list[Any]], Any]:
        return make_boxed_func(self.run)


def compile_aten(module: GraphModule, weights: set[Node], settings: Settings) -> Compiled:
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

    def run(*args: Any) -> Any:
        if (lines := transcript.get()) is not None:
            lines.append(f"graph, with {len(fallbacks)} of its ops left to PyTorch")
            lines += [f"  falls back: {fallback}" for fallback in fallbacks]
            lines.append(module.graph.python_code("self").src.strip())
        return program(*args)

    return Compiled(run, not faults)


def needs_no_wrapper(module: GraphModule, facts: ViewAndMutationMeta) -> bool:
    """Whether AOTAutograd has nothing to do around a graph for inference. Its wrappers cost as much as a small op."""
    fresh = (OutputType.non_alias, OutputType.unsafe_view_alias)
    return (
        not any(info.mutates_data or info.mutates_metadata for info in facts.input_info)
        and all(info.output_type in fresh and not info.dynamic_dims for info in facts.output_info)
        and not any(is_traceable_wrapper_subclass(node.meta.get("example_value")) for node in module.graph.nodes)
        and not facts.tokens
        and facts.grad_enabled_mutation is None
    )


def backend(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, object] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    if mode is not None:
        raise tl.Error(f'the back end has no mode "{mode}"; for the best speed, pass options={{"freeze": True}}')
    settings = settings_from(options or {})
    mutations: list[bool] = []
    bare: list[Callable[..., Any]] = []

    def forward(graph: GraphModule, args: Sequence[Any], is_inference: bool = False) -> Callable[[list[Any]], Any]:
        facts = TracingContext.get().fw_metadata
        mutations[:] = [info.mutates_data for info in facts.input_info]
        weights = weights_of(graph.graph, facts.static_input_indices) if settings.freeze else set()
        made = compile_aten(graph, weights, settings)
        if is_inference and made.is_all_tilerys and len(args) == len(inputs) and needs_no_wrapper(module, facts):
            bare.append(made.run)
        return made.boxed()

    compiler = aot_autograd(
        fw_compiler=forward,
        inference_compiler=functools.partial(forward, is_inference=True),
        bw_compiler=lambda graph, _: compile_aten(graph, set(), settings).boxed(),
        keep_inference_input_mutations=True,
    )
    compiled = compiler(module, inputs)
    if any(mutations):
        return guarded_against_overlaps(compiled, module, inputs, mutations, settings)
    return bare[0] if bare else compiled
