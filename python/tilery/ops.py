"""Every op of the reference, under its name. The build writes ops.pyi from the same table."""

from .op_calls import OPS

globals().update(OPS)
__all__ = list(OPS)
