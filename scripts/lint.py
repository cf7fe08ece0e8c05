"""Checks the format and lints the whole tree, or the files named. `./dev lint` installs the tools and calls this."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Job = TypeVar("Job")

BUILD = Path("build-lint").resolve()
BATCH_SIZE = 16
JIT_FLOORS = "support graph step plan routines vector matmul backends recipes lower passes explain"
RUNTIME_FLOORS = "array io options device source execute verify checked cases kernel profile tune cli"
FLOORS = [
    "dsl/",
    *(f"jit/{folder}/" for folder in JIT_FLOORS.split()),
    "jit/compile.",
    *(f"runtime/{folder}/" for folder in RUNTIME_FLOORS.split()),
    "mpi/",
    "include/",
    "python/",
    "examples/",
    "bench/",
    "tests/",
]
"""How the paths of each floor begin. A file may include those of its own floor and of the ones before it."""


@dataclass
class Batch:
    """Sources that clang-tidy reads as one, since nearly all its time on a file goes to the standard headers."""

    flags: tuple[str, ...]
    sources: list[Path]


def project_files() -> list[Path]:
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], text=True
    )
    return [path for path in map(Path, listing.split("\0")) if path.is_file() and not path.is_symlink()]


def compile_flags() -> dict[Path, tuple[str, ...]]:
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"])] = tuple(words[1 : words.index("-o")])
    return flags


def stands_alone(source: Path) -> bool:
    """Whether it defines an entry point, or a macro that would change the headers of the files after it."""
    return bool(re.search(r"^(int main\(|extern \"C\"|#define )", source.read_text(), re.MULTILINE))


def is_united(source: Path) -> bool:
    """Whether cmake/compiler.cmake makes it part of its folder's unit."""
    in_such_folder = re.match(r"jit/|runtime/|mpi/|python/|examples/\w+/|tests/random/", str(source))
    return bool(in_such_folder) and not re.search(r"^#define (HWY_|TILERY_INLINE)", source.read_text(), re.MULTILINE)


def make_batches(sources: list[Path]) -> list[Batch]:
    flags = compile_flags()
    # A source of another project, such as tests/package, uses Tilery as an example does, perhaps with MPI.
    example_flags = flags[Path("examples/mpi/moe_over_ranks.cpp").resolve()]
    groups = defaultdict(list)
    for source in sorted(source.resolve() for source in sources):
        groups[source if stands_alone(source) else source.parent, flags.get(source, example_flags)].append(source)
    return [
        Batch(group_flags, group[start : start + BATCH_SIZE])
        for (_, group_flags), group in groups.items()
        for start in range(0, len(group), BATCH_SIZE)
    ]


def tidy(batch: Batch) -> bool:
    *others, last = batch.sources
    includes = [f"-include{source}" for source in others]
    command = ["clang-tidy", "--quiet", str(last), "--", *batch.flags, *includes]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return True
    if others and "clang-diagnostic-error" in result.stdout:
        # Two files may each have a private name of the same spelling.
        half = len(batch.sources) // 2
        return tidy(Batch(batch.flags, batch.sources[:half])) & tidy(Batch(batch.flags, batch.sources[half:]))
    print(result.stdout or result.stderr, flush=True)
    return False


def all_pass(check: Callable[[Job], bool], jobs: Iterable[Job]) -> bool:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, jobs)))


def tidy_all(sources: list[Path]) -> bool:
    return all_pass(tidy, sorted(make_batches(sources), key=lambda batch: -len(batch.sources)))


def each_compiles_alone(sources: list[Path]) -> bool:
    """In a folder that is compiled as one unit, the files before a source hide the includes that it lacks."""
    flags = compile_flags()

    def compiles(source: Path) -> bool:
        return subprocess.run(["g++", *flags[source.resolve()], "-Werror", "-fsyntax-only", source]).returncode == 0

    return all_pass(compiles, [source for source in sources if source.resolve() in flags and is_united(source)])


def floor_of(file: Path) -> int | None:
    starts = [start for start in FLOORS if str(file).startswith(start)]
    return FLOORS.index(max(starts, key=len)) if starts else None


def included_files(file: Path) -> list[Path]:
    """Public headers include by relative paths, and other files by paths from the top."""
    names = re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE)
    return [Path(os.path.normpath(file.parent / name if (file.parent / name).exists() else name)) for name in names]


def floor_faults(file: Path) -> list[str]:
    own = floor_of(file)
    if own is None:
        return [f"{file} lies on no floor; move it, or add its folder to FLOORS in scripts/lint.py"]
    return [f"{file} may not include {other}" for other in included_files(file) if (floor_of(other) or 0) > own]


def includes_point_down(files: list[Path]) -> bool:
    faults = [fault for file in files for fault in floor_faults(file)]
    for fault in faults:
        print(fault)
    return not faults


def passes(command: str, files: list[Path]) -> bool:
    return not files or subprocess.run([*command.split(), *map(str, files)]).returncode == 0


def main() -> int:
    files = [Path(name) for name in sys.argv[1:]] or project_files()
    cpp = [file for file in files if file.suffix in (".cpp", ".hpp")]
    sources = [file for file in cpp if file.suffix == ".cpp"]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not str(file).startswith("tests/python/")]
    shell = [file for file in files if file.suffix == ".sh" or str(file) in ("dev", ".ci/run")]
    results = {
        "clang-format": passes("clang-format --dry-run --Werror", cpp),
        "floors": includes_point_down(cpp),
        "ruff format": passes("ruff format --quiet --diff", python),
        "ruff": passes("ruff check --quiet", python),
        "mypy": passes("mypy --no-error-summary --scripts-are-modules", typed),
        "shellcheck": passes("shellcheck --external-sources", shell),
        "clang-tidy": tidy_all(sources),
    }
    if sys.argv[1:]:  # For the whole tree it would take as long as a build.
        results["includes"] = each_compiles_alone(sources)
    for tool, passed in results.items():
        print(f"{tool}: {'passed' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
