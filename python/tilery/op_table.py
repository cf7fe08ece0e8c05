"""The library's table of ops. The script that writes their type stubs reads this file too, without the package."""

from types import ModuleType
from typing import NamedTuple

TAKES = "tensor tensors scalar operand extent extents integer integers counts number flag word dtype".split()
"""In the order of the library's enum."""

LIST_RESULTS = {"split", "grouped_matmul"}
RESULT_FIELDS = {
    "sort": "values indices",
    "topk": "values indices",
    "moe_gating_top_k": "y expert_idx norm_out",
    "dequant_swiglu_quant": "out scale",
    "moe_init_routing": "expanded_x expanded_row_idx expanded_expert_idx",
}
"""The names of the fields in C++. Any other op with several results gives a plain tuple."""


class Row(NamedTuple):
    name: str
    summary: str
    parameters: list[tuple[str, str, str]]  # The name, what it takes, and its default as JSON or else "".


def op_table(native: ModuleType) -> list[Row]:
    return [
        Row(name, summary, [(parameter, TAKES[takes], fallback) for parameter, takes, fallback in parameters])
        for name, summary, parameters in native.op_table()
    ]
