"""Times `generate` on two ranks of one core each, in turns with one process on two cores."""

from collections import defaultdict
from pathlib import Path

from generate_suite import PROMPT, TOKENS, report_of
from results import Json, contenders_from, figure_text, row_text
from workload_suite import Setup, on_cores

MPIRUN = Path(__file__).resolve().parents[2] / "scripts/mpirun_here.sh"
SPLIT, WHOLE = "two ranks", "one process"
LEAST_SPEED, MOST_MEMORY = 0.85, 0.65
"""For the files whose names hold "1b". A rank of a smaller model is mostly its fixed costs."""


def race(setup: Setup, model: Path) -> tuple[list[Json], list[Json]]:
    """Its rows and its figures."""
    generate = [setup.programs / "generate", model, "--bench", PROMPT, TOKENS]
    reports: dict[str, list[Json]] = defaultdict(list)
    for _ in range(setup.rounds):
        reports[SPLIT].append(report_of(MPIRUN, 2, *generate, "--split", "--cores", 1))
        reports[WHOLE].append(report_of(*generate, "--cores", 2))
    has_goals = "1b" in model.name.lower()

    def labels(name: str) -> Json:
        return {"group": "split", "name": f"{model.stem} {name}", "cores": 2}

    def row(phase: str, goals: dict[str, float]) -> Json:
        seconds = {name: [1 / report[f"{phase}_tokens_per_s"] for report in turns] for name, turns in reports.items()}
        return labels(phase) | {"unit": "token", "note": "", "contenders": contenders_from(seconds, goals)}

    mib = {name: max(report["peak_mib"] for report in turns) for name, turns in reports.items()}
    share = labels("peak memory of a rank") | {"value": mib[SPLIT] / mib[WHOLE], "unit": f"of {mib[WHOLE]:.0f} MiB"}
    if has_goals:
        share |= {"at_most": MOST_MEMORY, "met": share["value"] <= MOST_MEMORY}
    return [row("prefill", {}), row("decode", {WHOLE: LEAST_SPEED} if has_goals else {})], [share]


def run_splits(setup: Setup, models: list[Path]) -> Json:
    suite: Json = {"version": 1, "suite": "split", "peers": [], "rows": [], "figures": []}
    print("\nsplit. Times are for one token. A ratio is the speed of two ranks over that line's, with its quartiles.")
    for model in models:
        with on_cores(2):
            rows, figures = race(setup, model)
        suite["rows"] += rows
        suite["figures"] += figures
        print(*map(row_text, rows), *(f"  {figure_text(figure)}" for figure in figures), sep="\n")
    return suite
