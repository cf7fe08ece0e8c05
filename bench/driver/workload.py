"""A program file as a benchmark: how much work it is, and what Tilery aims for on it."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

from pytorch_peer import COMPILED, EAGER
from results import COPY_BANDWIDTH, FMA_PEAK, READ_BANDWIDTH, Json

UNCOMPILED = "the faster of PyTorch eager and in f32"
NO_SUPER_KERNELS = "without super kernels"

ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "i64": 8, "i32": 4, "i8": 1, "u8": 1, "bool": 1}


@dataclass(frozen=True)
class Goals:
    speed: dict[str, float] = field(default_factory=dict)
    """How many times as fast as each contender. Against a limit of the hardware, that is a share."""
    compile_ms: float = 10
    scratch_is_per_core: bool = True
    """Whether the 16 MiB beyond inputs, outputs and packed constants are for each core, or for all."""


def fused(speed: dict[str, float]) -> Goals:
    return Goals(speed, compile_ms=5, scratch_is_per_core=False)


GOALS = {
    "softmax": fused({COMPILED: 1, EAGER: 1.2, COPY_BANDWIDTH: 0.8}),
    "add_rms_norm": fused({COMPILED: 1, EAGER: 2, COPY_BANDWIDTH: 0.8}),
    "bias_gelu_chain": fused({COMPILED: 1, EAGER: 2, COPY_BANDWIDTH: 0.8}),
    "gemv_f16": fused({READ_BANDWIDTH: 0.85}),
    "gemm_f32_1024": Goals({FMA_PEAK: 0.9}),
    "ffn_dense_f16": Goals({UNCOMPILED: 1.3, FMA_PEAK: 0.75}),
    "ffn_antiquant": Goals({UNCOMPILED: 1.3, FMA_PEAK: 0.75}),
    "ffn_moe_f16": Goals({UNCOMPILED: 1.5}),
    "ffn_int8": Goals({UNCOMPILED: 3}),
    "mha_bert": Goals({UNCOMPILED: 1.3}),
    "attention_prefill": Goals({UNCOMPILED: 1.2}),
    "attention_decode": Goals({UNCOMPILED: 2}),
    "super_kernel_moe": Goals({EAGER: 3, NO_SUPER_KERNELS: 1}),
}


class Workload:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.name
        self.goals = GOALS.get(self.name, Goals())
        self._program: Json = json.loads((folder / "program.json").read_text(encoding="utf-8-sig"))
        self._inputs = {f"%{spec['name']}": spec for spec in self._program["inputs"]}

    def _shape(self, spec: Json) -> list[int]:
        return [self._program["dims"][extent] if isinstance(extent, str) else extent for extent in spec["shape"]]

    def input_bytes(self, only_constants: bool = False) -> int:
        specs = [spec for spec in self._inputs.values() if spec.get("constant") or not only_constants]
        return sum(math.prod(self._shape(spec)) * ELEMENT_BYTES[spec["dtype"]] for spec in specs)

    def has_halves(self) -> bool:
        return any(spec["dtype"] in ("f16", "bf16") for spec in self._inputs.values())

    def has_super_kernels(self) -> bool:
        return any("super_kernel" in op for op in self._program["ops"])

    def float_operations(self) -> int | None:
        """Of a lone `matmul` or `ffn` on floats, in which each row meets each weight matrix once."""
        op, *others = self._program["ops"]
        names = {"matmul": ["a", "b"], "ffn": ["x", "weight1", "weight2"]}.get(op["op"])
        if others or not names:
            return None
        x, *weights = (self._inputs[op["args"][name]] for name in names)
        if x["dtype"] in ("i8", "u8"):
            return None
        return 2 * math.prod(self._shape(x)[:-1]) * sum(math.prod(self._shape(weight)[-2:]) for weight in weights)
