"""Results in the JSON shape that the C++ benchmarks write (see support/suite.cpp), and their text."""

import statistics
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

FMA_PEAK, READ_BANDWIDTH, COPY_BANDWIDTH = "FMA peak", "read bandwidth", "copy bandwidth"
PEER_NAMES = ("torch", "onednn", "dnnl", "openblas", "xsmm", "onnx", "openvino", "openmp", "llama")


class BenchError(Exception):
    """A wrong result, or a program that failed."""


def spread(samples: list[float]) -> Json:
    """The median and the quartiles."""
    low, median, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else samples * 3
    return {"median": median, "low": low, "high": high}


def contenders_from(rounds: dict[str, list[float]], goals: dict[str, float]) -> list[Json]:
    """`rounds` has the seconds of each contender in each round, and first the one under test."""
    ours = next(iter(rounds.values()))
    entries: list[Json] = []
    for name, seconds in rounds.items():
        entry: Json = {"name": name, "seconds": statistics.median(seconds), "rate": spread([1 / s for s in seconds])}
        if entries:
            entry["ratio"] = spread([theirs / own for theirs, own in zip(seconds, ours, strict=False)])
        if name in goals:
            entry |= {"at_least": goals[name], "met": entry["ratio"]["median"] >= goals[name]}
        entries.append(entry)
    return entries


def heading(item: Json) -> str:
    return f"{item['name']}, {item['cores']} core{'s' if item['cores'] != 1 else ''}"


def goal_text(item: Json) -> str:
    if "met" not in item:
        return ""
    goal = f"at least {item['at_least']:g}" if "at_least" in item else f"at most {item['at_most']:g}"
    return f"  goal {goal} {'met' if item['met'] else 'MISSED'}"


def ratio_text(contender: Json) -> str:
    ratio = "{median:.2f}x ({low:.2f} to {high:.2f})".format(**contender["ratio"]) if "ratio" in contender else ""
    return ratio + goal_text(contender)


def row_text(row: Json) -> str:
    lines = [f"    {c['name']:<24}{c['seconds'] * 1e3:11.4f} ms  {ratio_text(c)}".rstrip() for c in row["contenders"]]
    return "\n".join([f"  {heading(row)}: {row['note']}".rstrip(), *lines])


def figure_text(figure: Json) -> str:
    return f"{heading(figure)}: {figure['value']:.3g} {figure['unit']}{goal_text(figure)}"


def fastest_peers(suites: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Each row that has a peer, with the fastest. A limit of the hardware is no peer, nor is Tilery in another mode."""
    for row in (row for suite in suites for row in suite["rows"]):
        if peers := [c for c in row["contenders"][1:] if any(name in c["name"].lower() for name in PEER_NAMES)]:
            yield row, min(peers, key=lambda peer: peer["ratio"]["median"])


def headlines(suites: list[Json], machine: str) -> str:
    lines = [f"  {r['group']}/{heading(r)}, {peer['name']}: {ratio_text(peer)}" for r, peer in fastest_peers(suites)]
    return "\n".join([f"Tilery's speed over that of each row's fastest peer, on {machine}", *lines])


def goals_of(suite: Json) -> Iterator[tuple[bool, str]]:
    """Whether each goal is met, and a line on it."""
    for row in suite["rows"]:
        for entry in row["contenders"]:
            if "met" in entry:
                yield entry["met"], f"{row['group']}/{heading(row)}, against {entry['name']}: {ratio_text(entry)}"
    for figure in suite["figures"]:
        if "met" in figure:
            yield figure["met"], f"{figure['group']}/{figure_text(figure)}"


def summary(suites: list[Json]) -> str:
    goals = [goal for suite in suites for goal in goals_of(suite)]
    absent = {peer["name"]: peer["install"] for suite in suites for peer in suite["peers"] if peer["version"] is None}
    lines = [f"  {line}" for met, line in goals if not met]
    lines += [f"{name} is absent. To install it: {install}" for name, install in absent.items()]
    return "\n".join([f"{sum(met for met, _ in goals)} of {len(goals)} goals met", *lines])
