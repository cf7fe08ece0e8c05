"""Tile kernels as plain Python functions, compiled for the CPU. See docs/python.md."""

# First, so that a conda environment's C++ library is loaded before the system's older one, which PyTorch cannot use.
import numpy as _numpy  # noqa: F401

from . import ops as _ops
from ._native import DimKind as _DimKind
from ._native import DType, ProfileSummary, Report, Stream, TuneResult, __version__, backend_name
from .arrays import as_dtype, mark_changed
from .errors import Error
from .indexing import Slice
from .integers import Bool, Int, ceil_div
from .integers import maximum as max
from .integers import minimum as min
from .kernel import Kernel, autotune, jit, load
from .language import (
    assemble,
    clone,
    empty,
    label,
    require,
    set_cube_tile_shapes,
    set_vec_tile_shapes,
    super_kernel,
    view,
    zeros,
)
from .loops import loop, tiles
from .ops import *  # noqa: F403
from .rewrite import function
from .runtime import Profiler, Schedule, compare, options, set_option
from .signature import constant, inout, input, output
from .tensor import Tensor

STATIC, DYNAMIC = _DimKind.STATIC, _DimKind.DYNAMIC
f32, f16, bf16 = DType.f32, DType.f16, DType.bf16
i64, i32, i8, u8, bool = DType.i64, DType.i32, DType.i8, DType.u8, DType.bool

# fmt: off
__all__ = [
    "DYNAMIC", "STATIC", "Bool", "DType", "Error", "Int", "Kernel", "ProfileSummary", "Profiler", "Report", "Schedule",
    "Slice", "Stream", "Tensor", "TuneResult", "__version__", "as_dtype", "assemble", "autotune", "backend_name",
    "bf16", "bool", "ceil_div", "clone", "compare", "constant", "empty", "f16", "f32", "function", "i8", "i32", "i64",
    "inout", "input", "jit", "label", "load", "loop", "mark_changed", "max", "min", "options", "output", "require",
    "set_cube_tile_shapes", "set_option", "set_vec_tile_shapes", "super_kernel", "tiles", "u8", "view", "zeros",
]
# fmt: on
__all__ += _ops.__all__
