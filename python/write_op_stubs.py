"""usage: write_op_stubs.py PACKAGE_FOLDER

Writes ops.pyi there, from the op table of the extension module beside it. It needs no NumPy, which a build may lack.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

TYPES = {
    "tensor": "Tensor",
    "tensors": "Tensor | Sequence[Tensor]",
    "scalar": "Tensor | Int | float",
    "operand": "Tensor | Int | float",
    "extent": "Int | int",
    "extents": "Int | int | Sequence[Int | int]",
    "integer": "int",
    "integers": "int | Sequence[int]",
    "counts": "Tensor | Sequence[int]",
    "number": "float",
    "flag": "bool",
    "word": "str",
    "dtype": "object",
}
HEAD = """from collections.abc import Sequence
from typing import NamedTuple

from .integers import Int
from .tensor import Tensor
"""


def parameter_text(name: str, takes: str, fallback: str) -> str:
    default = "" if not fallback else " = ..." if takes == "dtype" else f" = {json.loads(fallback)!r}"
    return f"{name}: {TYPES[takes]}{' | None' * (fallback == 'null')}{default}"


def stub(row: Any, table: Any) -> str:
    result, lines = "None" if row.name == "probe" else "Tensor", []
    if row.name in table.LIST_RESULTS:
        result = "list[Tensor]"
    elif row.name in table.RESULT_FIELDS:
        result = f"_{row.name}_result"
        lines += [f"class {result}(NamedTuple):", *(f"    {f}: Tensor" for f in table.RESULT_FIELDS[row.name].split())]
    parameters = ", ".join(parameter_text(*parameter) for parameter in row.parameters)
    return "\n".join([*lines, f"def {row.name}({parameters}) -> {result}:", f"    {row.summary!r}", ""])


def main() -> None:
    folder = Path(sys.argv[1])
    sys.path.append(str(folder))
    table = importlib.import_module("op_table")
    rows = table.op_table(importlib.import_module("_native"))
    (folder / "ops.pyi").write_text("\n".join([HEAD, *(stub(row, table) for row in rows)]), encoding="utf-8")


if __name__ == "__main__":
    main()
