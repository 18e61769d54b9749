"""Draws the README's chart from the first table in docs/performance.md."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
COLOURS = {"Lodgepole": "#1b7a4a", "LightGBM": "#7f8c99", "XGBoost": "#bcc4cc"}
TITLES = ("Fit, seconds", "Predict, milliseconds")


def main() -> None:
    """Writes docs/speed.svg."""
    section = (DOCS / "performance.md").read_text(encoding="utf-8").split("\n## ")[1]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| (.*?) \|", section, re.MULTILINE)
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2, sharey=True), TITLES, strict=True), 1):
        for at, (library, colour) in enumerate(COLOURS.items()):
            times = [row[column].split(" / ")[at] for row in rows]
            places = [place + 0.29 * (at - 1) for place in range(len(rows))]
            bars = axes.barh(places, [float(time.replace(",", "")) for time in times], 0.27, color=colour)
            bars.set_label(library if column == 1 else None)
            axes.bar_label(bars, times, padding=2, fontsize=7)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set(xticks=[], yticks=range(len(rows)), yticklabels=[row[0] for row in rows], ylim=(len(rows) - 0.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.margins(x=0.1)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with mpl.rc_context({"svg.hashsalt": "lodgepole"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
