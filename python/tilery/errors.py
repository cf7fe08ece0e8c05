"""The one exception type, and the user's line."""

import os
import sys
from types import FrameType

Line = tuple[str, int]


class Error(RuntimeError):
    """Whatever Tilery refuses. The text is "file:line: cause", or the cause alone if no line is at fault."""

    __module__ = "tilery"

    def __init__(self, cause: str, file: str = "", line: int = 0) -> None:
        super().__init__(cause, file, line)
        self.cause, self.file, self.line = cause, file, line

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.cause}" if place else self.cause


def user_line() -> Line:
    """The line of the innermost frame outside the package."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame = frame.f_back
    return ("", 0) if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def error_here(cause: str) -> Error:
    return Error(cause, *user_line())


def from_library(cause: bytes, file: bytes, line: int) -> Error:
    """An error of the C++ library, with its advice on stores in Python's spelling."""
    text = cause.decode(errors="replace").replace("(all) = ", "[...] = ")
    return Error(text, os.fsdecode(file), line) if file else error_here(text)
