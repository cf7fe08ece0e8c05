"""Arrays and dtypes of other libraries. The extension module calls on this for all but the commonest arguments."""

import sys
from typing import Any

from numpy import dtype as numpy_dtype
from numpy import generic, ndarray

from . import _native
from ._native import DType
from .errors import error_here

DLPACK_HOST_DEVICES = (1, 3, 11)  # The CPU, and its memory as CUDA and ROCm pin it.
DTYPE_NAMES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "int64": "i64",
    "int32": "i32",
    "int8": "i8",
    "uint8": "u8",
    "bool": "bool",
}


def torch_tensor_type() -> type | None:
    return getattr(sys.modules.get("torch"), "Tensor", None)


def foreign_dtype_name(value: object) -> str | None:
    if isinstance(value, numpy_dtype) or (isinstance(value, type) and issubclass(value, generic)):
        return str(numpy_dtype(value))
    if isinstance(value, getattr(sys.modules.get("torch"), "dtype", ())):
        return str(value).removeprefix("torch.")
    return None


def known_dtype(value: object) -> DType | None:
    return (
        value
        if isinstance(value, DType)
        else DType.__members__.get(DTYPE_NAMES.get(foreign_dtype_name(value) or "", ""))
    )


def as_dtype(value: object) -> DType:
    """Tilery's dtype for one of its own, of NumPy or of PyTorch."""
    if (dtype := known_dtype(value)) is None:
        names = ", ".join(f"tl.{name}" for name in DType.__members__)
        raise error_here(f"{foreign_dtype_name(value) or repr(value)} is none of the dtypes {names}")
    return dtype


def equals_dtype(dtype: DType, other: object) -> bool:
    return known_dtype(other) is dtype


DType.__eq__ = equals_dtype
DType.__ne__ = lambda dtype, other: not equals_dtype(dtype, other)
DType.__repr__ = DType.__str__ = lambda dtype: f"tl.{dtype.name}"


def require_usable(array: Any) -> None:
    """Raises for the faults that have a remedy. The caller adds the argument's name."""
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] not in DLPACK_HOST_DEVICES:
        raise ValueError(f"it is on {getattr(array, 'device', 'a GPU')}; copy it to the CPU first, as with .cpu()")
    name = foreign_dtype_name(getattr(array, "dtype", None))
    if name is not None and name not in DTYPE_NAMES:
        target = "int32" if "int" in name else "float32"
        remedy = f".astype(np.{target})" if isinstance(array, ndarray) else f".to(torch.{target})"
        raise ValueError(f"it is {name}{' (f64)' * (name == 'float64')}, which Tilery lacks; convert it with {remedy}")


def simplified(value: Any) -> object:
    """A plain number or a dtype for another library's, and a DLPack capsule for an array."""
    if isinstance(value, generic) and value.dtype.kind in "biuf":
        return float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if foreign_dtype_name(value) is not None:
        if (dtype := known_dtype(value)) is None:
            raise ValueError(f"Tilery has no dtype {foreign_dtype_name(value)}")
        return dtype
    if not hasattr(value, "__dlpack__"):
        raise ValueError(f"a {type(value).__name__} is no array, number, bool, str, dtype or None, nor a list of them")
    if isinstance(value, torch_tensor_type() or ()):
        if not value.is_cpu:
            raise ValueError(f"it is on {value.device}; copy it to the CPU first, as with .cpu()")
        if value.is_neg():
            raise ValueError("its negation is pending; call .resolve_neg() on it")
        value = value.detach()
    require_usable(value)
    try:
        return value.__dlpack__(max_version=(1, 0))
    except TypeError:
        return value.__dlpack__()  # A library from before DLPack 1.


def borrowed(array: object, name: str) -> tuple[_native.Array, object]:
    """The array as the library sees it, and what must be held for as long as that is used."""
    call = _native.read_arguments((array,), ((name, False),))
    if call.key != (ndarray,):
        raise error_here(f"{name} must be an array, not {type(array).__name__}")
    return call.array(0), call


def copied(array: object, name: str) -> _native.Array:
    view, _held = borrowed(array, name)
    return view.copy()


def mark_changed(array: object) -> None:
    """Says that the array was written to, so that what kernels have packed from its memory is made anew."""
    view, _held = borrowed(array, "mark_changed: the array")
    view.mark_changed()
