"""Refuses a kernel in which two names would share memory on real tensors, but do not in Tilery.

A value never changes: `a += 1` gives `a` a new one, and a loop or branch hands on a copy of a view. That differs from
NumPy only if something is written under one name and then read under the other.
"""

from collections import defaultdict

from .errors import Error
from .tracing import Access, Source, Trace


def origins(source: Source) -> set[Source]:
    found, pending = set(), [source]
    while pending:
        if (next_source := pending.pop()) not in found and next_source.kind != "read-only":
            found.add(next_source)
            pending += next_source.parents
    return found


def may_follow(read: Access, write: Access) -> bool:
    """Whether the write can run after the value that is read was made, and before the read."""
    born = read.source.born
    around_write = set(write.scope.outwards())
    around_read = list(read.scope.outwards())
    if any(scope.kind == "loop" and scope.began > born and scope in around_write for scope in around_read):
        return True
    return born < write.time < read.time and not any(scope.other_side in around_write for scope in around_read)


def check_aliasing(trace: Trace) -> None:
    writes = defaultdict(list)
    for write in trace.writes:
        for origin in origins(write.source):
            if origin.kind == "writable" and write.source.kind == "value":
                raise Error(
                    "this tensor may be a view of memory, but .T or a run-time loop or branch has copied it, so an "
                    "update in place would be lost; store with t[...] = v, or write a = a + b",
                    *write.line,
                )
            writes[origin].append(write)
    for read in trace.reads:
        for write in (write for origin in origins(read.source) for write in writes[origin]):
            # To store a carried state back to where it came from leaves it as it is.
            if write.stored is not read.source and may_follow(read, write):
                raise Error(
                    f"line {write.line[1]} changes this tensor under another name, which Tilery cannot show here; "
                    "take tl.clone of it where it gets its second name, or write a = a + b in place of a += b",
                    *read.line,
                )
