"""Holds the public headers to public_names.txt, so that no name appears or vanishes unnoticed.

usage: public_names.py CLANG NEW_LIST [INCLUDE_FOLDERS...]

If they differ, this writes the headers' list to NEW_LIST. Options are written as designated initialisers, whose order
counts, so a field is listed with its place in its struct.
"""

import difflib
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

LIST = Path(__file__).resolve().with_suffix(".txt")
TOP = LIST.parents[2]
HEADERS = {"dsl.hpp": "", "tilery.hpp": "dsl.hpp", "catch2.hpp": "tilery.hpp", "mpi.hpp": "tilery.hpp"}
"""Each is listed by how it differs from the one that it builds on."""

DECLARATION = re.compile(
    r"(?P<indent>[|` -]*)(?P<kind>\w+)Decl 0x\w+ (?P<parent>parent 0x\w+ )?.*?> (?:<[^>]*>)?\S*:\d+ ?"
    r"(?P<implicit>implicit )?(?:(?:used|referenced|constexpr|consteval) )*(?P<rest>.*)"
)
NAME = re.compile(r"(?:(?:struct|class|union|inline) |\w+ 0x\w+ ')?(operator[^']*[^' ]|\w+)")
SCOPES = {"Namespace", "CXXRecord", "Enum"}
WRAPPERS = {"ClassTemplate", "FunctionTemplate", "TypeAliasTemplate", "VarTemplate", "Friend"}
MEMBERS = {"Function", "CXXMethod", "CXXConstructor", "CXXConversion", "Var", "Field", "EnumConstant"}
ALIASES = {"TypeAlias", "Typedef", "NamespaceAlias", "UsingShadow", "Concept"}


@dataclass
class Declaration:
    kind: str
    text: str
    children: list["Declaration"] = field(default_factory=list)


def parse(dump: str) -> list[Declaration]:
    """The declarations of clang's dump as a tree, without implicit ones or the definitions of members."""
    root = Declaration("", "")
    path = {-1: root}
    for match in filter(None, (DECLARATION.match(line) for line in dump.splitlines() if "Decl 0x" in line)):
        depth = len(match["indent"]) // 2
        declaration = Declaration(match["kind"], match["rest"])
        path = {above: scope for above, scope in path.items() if above < depth}
        is_written = not match["implicit"] or match["kind"] == "UsingShadow"
        if depth - 1 in path and is_written and (not match["parent"] or path[depth - 1].kind == "Friend"):
            path[depth - 1].children.append(declaration)
            path[depth] = declaration
    return root.children


def names_in(declarations: list[Declaration], scope: str, is_public: bool = True) -> Iterator[str]:
    fields = 0
    for declaration in declarations:
        kind, text = declaration.kind, declaration.text
        if kind == "AccessSpec":
            is_public = text == "public"
        elif kind == "Friend":
            yield from names_in([child for child in declaration.children if child.kind != "CXXRecord"], scope)
        elif is_public and kind in WRAPPERS:
            yield from names_in(declaration.children, scope)
        elif is_public and kind in SCOPES | MEMBERS | ALIASES and (name := NAME.match(text)) and name[1] != "detail":
            fields += kind == "Field"
            yield scope + name[1] + (f" (field {fields})" if kind == "Field" else "")
            if kind in SCOPES:
                starts_private = kind == "CXXRecord" and text.startswith("class ")
                yield from names_in(declaration.children, f"{scope}{name[1]}::", not starts_private)


def macros_in(preprocessed: str) -> set[str]:
    macros, is_ours = set(), False
    for line in preprocessed.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            is_ours = not marker[1].startswith(("/", "<"))
        elif is_ours and (macro := re.match(r"#define (?!TILERY_DETAIL_)(\w+)", line)):
            macros.add(macro[1])
        elif line.startswith("#undef "):
            macros.discard(line.split()[1])
    return macros


def public_names(header: str, clang: list[str]) -> set[str]:
    def output(*flags: str) -> str:
        folders = ["-I.", "-Itests/surface/stand_ins"]
        command = [*clang, "-std=c++20", "-w", *folders, *flags, "-xc++", f"include/tilery/{header}"]
        return subprocess.check_output(command, cwd=TOP, text=True)

    dump = output("-fsyntax-only", "-Xclang", "-ast-dump", "-Xclang", "-ast-dump-filter=tilery")
    namespaces = [declaration for declaration in parse(dump) if declaration.kind == "Namespace"]
    return set(names_in(namespaces, "")) | macros_in(output("-E", "-dD"))


def current_list(clang: list[str]) -> list[str]:
    lines, names_of = [], {"": set[str]()}
    for header, base in HEADERS.items():
        names = names_of[header] = public_names(header, clang)
        before = names_of[base]
        lines += [f"# <tilery/{header}>", *sorted(names - before), *sorted(f"not {name}" for name in before - names)]
    return lines


def main() -> int:
    clang, new_list, *folders = sys.argv[1:]
    flags = [f"-idirafter{folder}" for folder in folders if folder]
    expected, current = LIST.read_text().splitlines(), current_list([clang, *flags])
    if current == expected:
        return 0
    Path(new_list).write_text("\n".join(current) + "\n")
    print(*difflib.unified_diff(expected, current, "the list", "the headers", n=0, lineterm=""), sep="\n")
    print("A released name must stay, and a field must keep its place. A new name is a promise: could it be in detail?")
    print(f"If the change is meant, run: cp {new_list} {LIST}")
    return 1


if __name__ == "__main__":
    sys.exit(main())
