"""FROC plots."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nodulecad.evaluation.bootstrap import Summary
from nodulecad.evaluation.froc import RATES, Froc


def plot_curves(
    path: Path,
    curves: Mapping[str, Froc],
    *,
    unit: str = "image",
    summaries: Mapping[str, Summary] | None = None,
) -> None:
    """Draw named curves into a .png, .svg or .pdf file, with the intervals of those that have a summary."""
    from matplotlib.figure import Figure  # takes most of a second

    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    rates = np.geomspace(RATES[0], RATES[-1], 600)
    lines, labels = [], []
    for index, (name, froc) in enumerate(curves.items()):
        curve = froc.curve()
        (line,) = axes.plot(rates, curve.at(rates), linestyle=("-", "--", ":")[index // 10 % 3])
        lines.append(line)
        labels.append(f"{name} (CPM {curve.cpm:.3f})".replace("$", r"\$"))
        if (summary := (summaries or {}).get(name)) and summary.sensitivity_intervals:
            low, high = zip(*summary.sensitivity_intervals, strict=True)
            axes.fill_between(RATES, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.set_xticks(RATES, [f"{rate:g}" for rate in RATES])
    axes.set(xlabel=f"False marks per {unit}", ylabel="Sensitivity", xlim=(RATES[0], RATES[-1]), ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend(lines, labels, loc="best", fontsize="small")
    figure.savefig(path, dpi=150)
