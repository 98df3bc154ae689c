"""How each kind of figure is drawn from its table. matplotlib is imported only when one is."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from metaphase.analysis.cases import DENSITY, column
from metaphase.tables.slides import Row

PURPLE, ORANGE, GREY = "#6a3db0", "#d9730d", "#6b6578"
WIDTH_INCHES = 7
PER_MM2 = "Mitoses per mm²"
_STYLE = {
    "text.parse_math": False,  # A user's $ stays a $.
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_DOTS = {"s": 13, "alpha": 0.55, "linewidths": 0, "clip_on": False}
_LONGEST_LABEL = 40

Draw = Callable[..., None]
"""Takes a matplotlib figure, the table, and options."""


def render(draw: Draw, table: list[Row], options: dict[str, Any]) -> dict[str, bytes]:
    """The files' contents, by ending. They hold no date."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]):
        figure, files = Figure((WIDTH_INCHES, 3.6), layout="constrained"), {}
        draw(figure, table, **options)
        for ending, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            figure.savefig(content := io.BytesIO(), format=ending, dpi=200, metadata=metadata)
            files[ending] = content.getvalue()
    return files


def _short(text: str, most: int = _LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _root_scale(axes: Any, name: str, values: Any) -> None:
    """A square-root axis shows both the zeros and the few very busy slides."""
    top = max(float(np.nanmax(values, initial=0)), 0.1) * 1.08
    ticks = [step * 10.0**power for power in range(-2, 5) for step in (1, 2, 5)]
    ticks = [0, *(tick for tick in ticks if top / 45 < tick <= top)]
    getattr(axes, f"set_{name}scale")("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    getattr(axes, f"set_{name}ticks")(ticks, [f"{tick:g}" for tick in ticks])
    getattr(axes, f"set_{name}lim")(0, top)
    axes.spines["bottom" if name == "y" else "left"].set_position(("outward", 5))  # Or it would hide the zeros.


def _log_x(axes: Any) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1, 2, 5) if high / low < 300 else (1,)
    axes.xaxis.set_major_locator(MaxNLocator(5) if high / low < 8 else LogLocator(subs=steps))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")


def histogram(figure: Any, table: list[Row], cases: str) -> None:
    axes, values = figure.subplots(), column(table, DENSITY)
    bins = int(np.clip(2 * len(values) ** 0.5, 5, 40))
    axes.hist(values, bins=bins, range=(0, values.max() or 1), color=PURPLE, rwidth=0.92)
    axes.axvline(np.median(values), color=ORANGE, label=f"Median, {np.median(values):.3g}")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel=PER_MM2, ylabel=cases.capitalize())
    axes.legend()


def _strips(axes: Any, table: list[Row], name: str, title: str, by_median: bool) -> None:
    groups = defaultdict(list)
    for row in table:
        if value := row.get(name):
            groups[value if isinstance(value, str) else f"{value:g}"].append(row[DENSITY])
    names = sorted(groups, key=lambda key: np.median(groups[key]) if by_median else key)
    for place, key in enumerate(names):
        spread = ((np.arange(len(groups[key])) * 0.618 + 0.5) % 1 - 0.5) * 0.6
        axes.scatter(place + spread, groups[key], color=PURPLE, **_DOTS)
        axes.hlines(np.median(groups[key]), place - 0.4, place + 0.4, ORANGE, linewidth=2)
    labels = [f"{_short(key, 16)} ({len(groups[key])})" for key in names]
    size = min(9, 370 / max(len(names), 1))
    axes.set_xticks(range(len(names)), labels)
    axes.tick_params("x", labelrotation=90 * (sum(map(len, labels)) > 40), labelsize=size)
    axes.set(xlabel=title, ylabel=PER_MM2, xlim=(-0.7, len(names) - 0.3))
    _root_scale(axes, "y", column(table, DENSITY))


def sites(figure: Any, table: list[Row], cases: str) -> None:
    _strips(figure.subplots(), table, "site", f"Source site ({cases})", by_median=True)


def technique(figure: Any, table: list[Row], cases: str) -> None:
    figure.set_figheight(5.4)
    first, *others = figure.subplots(2, 2).flat
    _strips(first, table, "magnification", f"Magnification ({cases})", by_median=False)
    titles = {
        "counted_mm2": "Counted area (mm²)",
        "haematoxylin_od": "Haematoxylin (optical density)",
        "eosin_od": "Eosin (optical density)",
    }
    for axes, (name, title) in zip(others, titles.items(), strict=True):
        axes.scatter(column(table, name), column(table, DENSITY), color=PURPLE, **_DOTS)
        axes.set(xlabel=title, ylabel=PER_MM2)
        _root_scale(axes, "y", column(table, DENSITY))
    _log_x(others[0])


def hotspots(figure: Any, table: list[Row], window_mm2: float) -> None:
    titles = {"hotspot_count": "Hotspot count", "hotspot_adjusted": "Adjusted hotspot"}
    for axes, (name, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.scatter(column(table, "counted_mm2"), column(table, name), color=PURPLE, **_DOTS)
        axes.set(xlabel="Counted area (mm²)", ylabel=f"{title} (mitoses in {window_mm2:g} mm²)")
        _root_scale(axes, "y", [column(table, each) for each in titles])
        _log_x(axes)


def clustering(figure: Any, table: list[Row]) -> None:
    axes = figure.subplots()
    axes.scatter(column(table, DENSITY), column(table, "clustering"), color=PURPLE, **_DOTS)
    axes.axhline(1, color=GREY, linestyle="--", linewidth=1, label="Strewn at random")
    axes.set(xlabel=PER_MM2, ylabel="Clustering (close pairs, found over expected)")
    _root_scale(axes, "x", column(table, DENSITY))
    _root_scale(axes, "y", np.append(column(table, "clustering"), 1.5))
    axes.legend()


def _intervals(axes: Any, places: Sequence[float], rows: list[Row], name: str, colour: str, label: str = "") -> None:
    """Dots with their intervals, from the top down. A row without the value gets a remark."""
    axes.hlines(places, column(rows, f"{name}_low"), column(rows, f"{name}_high"), colour, clip_on=False)
    axes.plot(column(rows, name), places, "o", color=colour, markersize=4, label=label, clip_on=False)
    for place, row in zip(places, rows, strict=True):
        if row.get(name) is None:
            axes.text(0.01, place, "not measured", transform=axes.get_yaxis_transform(), va="center", c=colour, size=7)


def _label_rows(axes: Any, labels: list[str], title: str) -> None:
    axes.set_yticks(range(len(labels)), [_short(label) for label in labels])
    axes.set(ylim=(len(labels) - 0.5, -0.5), ylabel=title)


def shares(figure: Any, table: list[Row]) -> None:
    figure.set_figheight(2.6)
    axes = figure.subplots()
    _intervals(axes, range(len(table)), table, "share", PURPLE)
    _label_rows(axes, [row["factor"].capitalize() for row in table], "Factor")
    axes.set(xlim=(0, 1), xlabel="Share of the variation in log density, with 95% interval")
    axes.xaxis.set_major_formatter("{x:.0%}")


def hazard_ratios(figure: Any, table: list[Row], title: str) -> None:
    axes, labels = figure.subplots(), [row["label"] for row in table if row["strata"] == "none"]
    for strata, label, colour, shift in (
        ("none", "No strata", PURPLE, -0.15),
        ("site", "Strata for site", ORANGE, 0.15),
    ):
        rows = [row for row in table if row["strata"] == strata]
        if any("hazard_ratio" in row for row in rows):
            _intervals(axes, [place + shift for place in range(len(rows))], rows, "hazard_ratio", colour, label)
    axes.axvline(1, color=GREY, linestyle="--", linewidth=1)
    _label_rows(axes, labels, "Measure")
    _log_x(axes)
    axes.set(xlabel="Hazard ratio, with 95% interval", title=_short(title, 60))
    figure.legend(loc="outside lower right", ncols=2)


def curves(figure: Any, table: list[Row], title: str, time_title: str, cut_off: float) -> None:
    figure.set_figheight(4.6)
    axes, below = figure.subplots(2, sharex=True, height_ratios=(6, 1))
    end = max(row["time"] for row in table) or 1
    axes.set(xlim=(-0.03 * end, 1.03 * end), ylim=(0, 1.02), ylabel="Share without the event", title=_short(title, 60))
    ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= end]
    for place, (group, words, colour) in enumerate((("low", "up to", PURPLE), ("high", "over", ORANGE))):
        if not (rows := [row for row in table if row["group"] == group]):
            continue
        times, share, censored = column(rows, "time"), column(rows, "survival"), column(rows, "n_censored") > 0
        band = (np.where(np.isnan(e := column(rows, f"survival_{side}")), share, e) for side in ("low", "high"))
        label = f"{group.capitalize()}: {words} {cut_off:.3g} mitoses per mm²"
        axes.step(times, share, where="post", color=colour, label=label)
        axes.fill_between(times, *band, step="post", color=colour, alpha=0.15, linewidth=0)
        axes.plot(times[censored], share[censored], "|", color=colour, markersize=4, markeredgewidth=0.6)
        for tick in ticks:
            at_risk = next((row["n_at_risk"] for row in rows if row["time"] >= tick), 0)
            below.text(tick, place, str(at_risk), ha="center", va="center", color=colour)
    figure.legend(loc="outside lower right", ncols=2)
    _label_rows(below, ["Low", "High"], "At risk")
    below.set(xticks=ticks, xlabel=_short(time_title, 60))


def validation(figure: Any, table: list[Row]) -> None:
    figure.set_figheight(1 + 0.2 * max(len(table), 4))
    panels = figure.subplots(1, 3, sharey=True)
    for axes, name in zip(panels, ("precision", "recall", "count_bias"), strict=True):
        _intervals(axes, range(len(table)), table, name, PURPLE)
        axes.set(xlabel=name.replace("_", " ").capitalize(), xlim=None if name == "count_bias" else (0, 1))
    panels[-1].axvline(0, color=GREY, linestyle="--", linewidth=1)
    # A group with next to no mitosis has an interval so long that it would squeeze all the others.
    widest = max([1, *(1.2 * row["count_bias"] for row in table if row.get("count_bias"))])
    panels[-1].set_xlim(right=min(panels[-1].get_xlim()[1], widest))
    panels[-1].collections[0].set_clip_on(True)
    _label_rows(panels[0], [row["group"] for row in table], "Slides")
