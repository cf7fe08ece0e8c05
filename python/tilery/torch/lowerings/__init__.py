"""Importing this fills the table."""

from . import elementwise, indexing, layers, products, reductions, shapes

__all__ = ["elementwise", "indexing", "layers", "products", "reductions", "shapes"]
