"""Turns saved results into the manual's tables and chart."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

OURS = "Tilewright"
Rows = dict[str, dict[str, Any]]
# Per thread count: the rows, the peers' versions and the CPU's peak.
Runs = dict[str, dict[str, Any]]
# Per suite and CPU, the one that was last measured first.
Results = dict[str, dict[str, Runs]]
# The suites that time Tilewright against itself.
PAIRS = {"dynamic": ("static", "dynamic"), "any-shape": ("fixed", "any"), "tune": ("automatic", "tuned")}


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    columns = list(head)
    lines = [columns, ["---"] + ["--:"] * (len(columns) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def _contenders(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for row in rows.values() for name in (OURS, *row["seconds"], *row["failed"])))


def speedup(row: dict[str, Any]) -> float | None:
    """The fastest peer's time over ours."""
    peers = [time for name, time in row["seconds"].items() if name != OURS]
    return min(peers) / row["seconds"][OURS] if peers and OURS in row["seconds"] else None


def _race_table(rows: Rows) -> str:
    names = _contenders(rows)

    def cell(row: dict[str, Any], name: str) -> str:
        if name not in row["seconds"]:
            return "failed" if name in row["failed"] else "-"
        text = _milliseconds(row["seconds"][name])
        return f"**{text}**" if row["seconds"][name] == min(row["seconds"].values()) else text

    ratios = {label: ratio for label, row in rows.items() if (ratio := speedup(row))}
    lines = [
        [label, *(cell(row, name) for name in names), f"{ratios[label]:.2f}x" if label in ratios else "-"]
        for label, row in rows.items()
    ]
    if len(ratios) == len(rows) > 1:
        lines.append(["geometric mean", *[""] * len(names), f"{geometric_mean(ratios.values()):.2f}x"])
    return _table(["Milliseconds", *names, "Against the fastest peer"], lines)


def table(suite: str, rows: Rows) -> str:
    if suite == "accuracy":
        lines = [[label, *(f"{error:.1e}" for error in row.values())] for label, row in rows.items()]
        return _table(["Error", *next(iter(rows.values()))], lines)
    if suite == "scaling":
        lines = [
            [
                label,
                str(row["ops"]),
                str(row["fused"]),
                _milliseconds(row["time"]),
                f"{row['time'] / row['ops'] * 1e6:.0f}",
            ]
            for label, row in rows.items()
        ]
        return _table(["Graph", "Ops", "Ops in the fused loops", "Milliseconds", "Microseconds an op"], lines)
    if suite in PAIRS:
        first, second = PAIRS[suite]
        pairs = {label: (row["seconds"][first], row["seconds"][second]) for label, row in rows.items()}
        lines = [[label, *map(_milliseconds, pair), f"{pair[0] / pair[1]:.2f}x"] for label, pair in pairs.items()]
        return _table(["Milliseconds", first.title(), second.title(), f"{second.title()} speed"], lines)
    return _race_table(rows)


def caption(cpu: str, peak: int) -> str:
    return f"{cpu}, FMA peak about {peak} GFLOP/s a core."


def _fewest_threads(runs: Runs) -> dict[str, Any]:
    return runs[min(runs, key=int)]


def _compile_table(results: Results, cpu: str) -> str:
    """Every network, and of each other suite the program that took longest."""
    lines = []
    for suite, cpus in results.items():
        measured = _fewest_threads(cpus[cpu])["rows"] if cpu in cpus else {}
        rows = [(label, row) for label, row in measured.items() if "compile" in row]
        if suite != "networks":
            rows = sorted(rows, key=lambda item: item[1]["compile"])[-1:]
        for label, row in rows:
            lines.append([label, f"{row['compile']:.1f}", f"{row['memory'] / 2**20:.0f}", f"{row['error']:.1e}"])
    return f"{cpu}:\n\n" + _table(["Program", "Seconds to compile", "Peak MiB", "Error"], lines) if lines else ""


def _replace(page: Path, name: str, text: str) -> None:
    """Puts `text` between the markers of `name`, which are added at the end where the page lacks them."""
    first, last = f"<!-- bench:{name} -->", "<!-- /bench -->"
    old = page.read_text() if page.exists() else ""
    block = f"{first}\n{text}\n{last}"
    new, count = re.subn(f"{first}.*?{last}", lambda _: block, old, flags=re.DOTALL)
    page.write_text(new if count else f"{old}\n{block}\n")


def _draw(run: dict[str, Any], cpu: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    rows = {label: row["seconds"] for label, row in run["rows"].items() if row["seconds"]}
    names = _contenders(run["rows"])
    colours = ["#d9480f", "#1c5d99", "#5b93c5", "#5c946e", "#a3b18a", "#8d8d99", "#bbbbbb"]
    figure = Figure(figsize=(9.5, 2.7), layout="constrained")
    panels = figure.subplots(1, len(rows), sharey=True, squeeze=False)[0]
    for panel, (label, seconds) in zip(panels, rows.items(), strict=True):
        # One very slow contender must not flatten the rest, so its bar stops at the edge.
        edge = min(max(seconds.values()), 4 * min(seconds.values()))
        times = [seconds.get(name) for name in names]
        bars = panel.barh(names, [min(time or 0, edge) for time in times], color=colours, height=0.72)
        texts = ["-" if time is None else "\u00bb " * (time > edge) + _milliseconds(time) for time in times]
        panel.bar_label(bars, texts, padding=3, fontsize=9)
        panel.set(xlim=(0, 1.45 * edge), xticks=[])
        panel.set_title(label.replace(", ", "\n"), loc="left", fontsize=10, fontweight="bold")
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel(f"Milliseconds a call in f32; shorter is faster. {caption(cpu, run['peak'])}", fontsize=9)
    with matplotlib.rc_context({"svg.hashsalt": "networks"}):
        figure.savefig(path, metadata={"Date": None})


def _machines(results: Results) -> str:
    """Each CPU once, with the suites that ran on it and the peers' versions."""
    suites: dict[str, list[str]] = {}
    peaks: dict[str, int] = {}
    versions: dict[str, None] = {}
    for suite, cpus in results.items():
        for cpu, runs in cpus.items():
            suites.setdefault(cpu, []).append(f"`{suite}`")
            for run in runs.values():
                peaks[cpu] = max(peaks.get(cpu, 0), run["peak"])
                versions |= dict.fromkeys(filter(None, run["versions"].rstrip(".").split(", ")))
    lines = [f"- {caption(cpu, peaks[cpu])} Suites: {', '.join(names)}." for cpu, names in suites.items()]
    return "\n".join([*lines, f"- Peers: {', '.join(versions)}."])


def _section(suite: str, cpu: str, threads: str, rows: Rows) -> str:
    head = cpu if threads == "1" else f"{cpu}, {threads} threads"
    if suite != "tune":
        return f"{head}:\n\n{table(suite, rows)}"
    gains = [row["seconds"]["automatic"] / row["seconds"]["tuned"] for row in rows.values()]
    spread = f"{min(gains):.2f}x to {max(gains):.2f}x, with a geometric mean of {geometric_mean(gains):.2f}x"
    return f"{head}: over {len(gains)} programs, tuning gave {spread}."


def write(results: Results, docs: Path) -> None:
    """Tables are for each CPU. Charts and errors are of the one that was last measured."""
    docs.mkdir(parents=True, exist_ok=True)
    page = docs / "performance.md"
    for suite, cpus in results.items():
        latest = next(iter(cpus))
        if suite == "accuracy":
            _replace(docs / "numerics.md", suite, table(suite, _fewest_threads(cpus[latest])["rows"]))
            continue
        sections = [
            _section(suite, cpu, threads, runs[threads]["rows"])
            for cpu, runs in cpus.items()
            for threads in sorted(runs, key=int)
        ]
        _replace(page, suite, "\n\n".join(sections))
        if suite in ("networks", "published"):
            _draw(_fewest_threads(cpus[latest]), latest, docs / f"{suite}.svg")
    every_cpu = dict.fromkeys(cpu for cpus in results.values() for cpu in cpus)
    _replace(page, "compile", "\n\n".join(filter(None, (_compile_table(results, cpu) for cpu in every_cpu))))
    _replace(page, "machines", _machines(results))
