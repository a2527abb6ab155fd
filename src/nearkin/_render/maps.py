"""Plots over one or two columns of a table: a neighbourhood, and a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nearkin._render.plots import (
    BLUE,
    GRAY,
    INK,
    ORANGE,
    PALETTE,
    PlainTicks,
    add_legend,
    label,
    prepared,
)
from nearkin._render.wording import clipped
from nearkin._runtime.arrays import Array, Floats
from nearkin._tables import Column

_MOST_SPOKES, _MOST_TICKS = 40, 30
_SIDES = np.array([[0.0, 1.0], [0.0, -1.0], [1.0, 0.0], [-1.0, 0.0]])
_COLORS = to_rgba_array([*PALETTE, GRAY])


@dataclass(frozen=True)
class Scene:
    """What the axes and the colours stand for. With one column, the response goes up the page."""

    columns: Sequence[Column]
    response: str
    classes: Sequence[Any] | None = None

    def axes(self, ax: Any) -> Any:
        titles = [label(column.name) for column in self.columns] + [label(self.response)]
        ax = prepared(ax, *titles[:2])
        for axis, column in zip((ax.xaxis, ax.yaxis), self.columns, strict=False):
            if column.kind != "number":
                count = _MOST_TICKS if column.has_levels else 4
                axis.set_major_locator(MaxNLocator(count, integer=True, min_n_ticks=1))
                axis.set_major_formatter(FuncFormatter(lambda code, _, c=column: _tick(c, code)))
        if sum(min(len(level), 16) + 3 for level in self.columns[0].levels) > 60:
            ax.tick_params(axis="x", labelrotation=90)
        return ax

    def key(self, ax: Any, scale: Normalize, responses: Array) -> list[tuple[Any, str]]:
        """Draw a colour bar for numbers; for the classes among `responses`, return legend entries."""
        if self.classes is None:
            if len(self.columns) == 2:
                is_cut = responses.min() < scale.vmin or responses.max() > scale.vmax
                colors = ax.scatter([], [], c=[], norm=scale, cmap="viridis")
                bar = ax.figure.colorbar(colors, ax=ax, extend="both" if is_cut else "neither")
                bar.set_label(label(self.response))
                bar.ax.yaxis.set_major_formatter(PlainTicks())
                bar.ax.tick_params(labelsize="small", color=GRAY)
                bar.outline.set_visible(False)
            return []
        names = [label(name) for name in self.classes[: len(PALETTE)]] + ["other classes"]
        present = np.unique(np.minimum(responses, len(PALETTE))).astype(int)
        return [(_dot(_COLORS[at]), names[at]) for at in present]

    def paint(self, responses: Array, scale: Normalize) -> dict[str, Any]:
        if self.classes is not None:
            return {"c": _COLORS[np.minimum(responses, len(PALETTE)).astype(int)]}
        if len(self.columns) == 1:
            return {"color": BLUE}
        return {"c": responses, "norm": scale, "cmap": "viridis"}


@dataclass(frozen=True)
class Rows:
    codes: Floats  # (rows, the scene's columns)
    responses: Array  # numbers, or positions among the classes

    @property
    def places(self) -> Floats:
        return np.column_stack([self.codes, self.responses])[:, :2]


def _tick(column: Column, code: float) -> str:
    is_level = float(code).is_integer() and 0 <= code < len(column.levels) + column.has_blank
    return label(clipped(column.show(code), 16)) if is_level or not column.has_levels else ""


def _dot(color: Any, **style: Any) -> Line2D:
    return Line2D([], [], linestyle="", marker="o", color=color, **style)


def _scale(values: Array) -> Normalize:
    """A few extreme values must not take all the colours."""
    low, high = np.quantile(values, [0.01, 0.99] if values.size > 1000 else [0.0, 1.0])
    return Normalize(low, high) if low < high else Normalize(values.min(), values.max())


def plot_neighbors(
    scene: Scene,
    others: Rows,
    members: Rows,
    weights: Floats,
    names: Sequence[str],
    query: Rows,
    caption: str,
    ax: Any,
) -> Any:
    """A member's area follows its weight; `names` label the first few."""
    ax, scale = scene.axes(ax), _scale(np.concatenate([others.responses, members.responses]))
    places, (center,) = members.places, query.places
    ax.margins(0.09)
    faint = 0.5 if len(others.codes) <= 1000 else 0.15
    ax.scatter(
        *others.places.T, 16, alpha=faint, linewidths=0, **scene.paint(others.responses, scale)
    )
    is_few = len(places) <= _MOST_SPOKES
    if is_few:
        spokes = [(center, place) for place in places]
        ax.add_collection(LineCollection(spokes, colors=GRAY, linewidths=0.8, zorder=1), False)
    sizes = (90 if is_few else 30) * (0.12 + 0.88 * weights / weights.max())
    rim = {"edgecolors": INK if is_few or scene.classes else ORANGE, "linewidths": 0.8, "zorder": 2}
    ax.scatter(*places.T, sizes, **rim, **scene.paint(members.responses, scale))
    star = ax.scatter(
        *center,
        220,
        ORANGE if scene.classes is None and is_few else INK,
        marker="*",
        edgecolors="white",
        linewidths=0.7,
        zorder=4,
    )
    if scene.classes is not None and len(scene.columns) == 1:
        ax.set_yticks([])
        present = np.unique(np.concatenate([others.responses, members.responses]))[:30].astype(int)
        ax.set_yticks(present, [label(scene.classes[at]) for at in present])
    key = scene.key(ax, scale, np.concatenate([others.responses, members.responses]))
    _name_points(ax, names, places, center)
    neighbor = _dot("white", markeredgecolor=rim["edgecolors"], markersize=8)
    add_legend(ax, [(star, caption), (neighbor, "neighbours"), *key])
    return ax


def _name_points(ax: Any, names: Sequence[str], places: Floats, center: Floats) -> None:
    """Each name takes the free side that faces most away from the query, if there is one."""
    size = ax.bbox.size / ax.figure.dpi * 72  # in points, before the layout settles
    spots = (places - center) / [np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())] * size
    boxes = [(spot, np.array([5.0, 5.0])) for spot in (np.zeros(2), *spots[: len(names)])]
    halo = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    for name, place, spot in zip(names, places, spots, strict=False):
        text = label(clipped(name, 14))
        half = np.array([2.8 * len(text), 4.5])
        offsets = _SIDES[np.argsort(-_SIDES @ spot, kind="stable")] * (half + 7.0)
        for offset in offsets if np.isfinite(spot).all() else ():
            if not any((np.abs(spot + offset - at) < half + reach).all() for at, reach in boxes):
                boxes.append((spot + offset, half))
                style = {"fontsize": "small", "color": INK, "path_effects": halo, "zorder": 5}
                ax.annotate(
                    text,
                    place,
                    offset,
                    textcoords="offset points",
                    ha="center",
                    va="center",
                    **style,
                )
                break


def plot_line(scene: Scene, grid: Floats, estimates: Floats, rows: Rows, ax: Any) -> Any:
    """The prediction, or each class's probability, along one column."""
    ax = scene.axes(ax)
    style = {"marker": "o", "linestyle": ""} if scene.columns[0].has_levels else {}
    ax.margins(x=0.15 if style else 0.02)
    if scene.classes is None:
        alpha = 0.5 if len(rows.codes) <= 500 else 0.2
        dots = ax.scatter(*rows.places.T, 14, GRAY, alpha=alpha, linewidths=0)
        (line,) = ax.plot(grid, estimates[:, 0], color=BLUE, linewidth=2, **style)
        shown = [(dots, "training rows")] if len(rows.codes) else []
        add_legend(ax, [(line, "prediction"), *shown])
        return ax
    likeliest = np.sort(np.argsort(-estimates.max(axis=0), kind="stable")[: len(PALETTE)])
    entries = [
        (ax.plot(grid, estimates[:, at], color=color, **style)[0], label(scene.classes[at]))
        for at, color in zip(likeliest, PALETTE, strict=False)
    ]
    ax.set(ylim=(-0.03, 1.03), ylabel=f"probability of each {label(scene.response)}")
    add_legend(ax, entries)
    return ax


def plot_regions(scene: Scene, grids: Sequence[Floats], answers: Array, rows: Rows, ax: Any) -> Any:
    """`answers`, numbers or classes, has a line for each step of the second column's grid."""
    ax, scale = scene.axes(ax), _scale(answers)
    if scene.classes is None:
        paint: dict[str, Any] = {"cmap": "viridis", "norm": scale}
    else:
        pale = ListedColormap(0.7 + 0.3 * _COLORS)
        paint = {"cmap": pale, "vmin": -0.5, "vmax": len(_COLORS) - 0.5}
    ax.pcolormesh(*map(_edges, grids), answers, rasterized=True, **paint)
    size, rim = (24, 0.7) if len(rows.codes) <= 500 else (6, 0.2)
    ax.scatter(
        *rows.places.T,
        size,
        edgecolors="white",
        linewidths=rim,
        **scene.paint(rows.responses, scale),
    )
    ax.set(xlim=_edges(grids[0])[[0, -1]], ylim=_edges(grids[1])[[0, -1]])
    if key := scene.key(ax, scale, np.concatenate([answers.ravel(), rows.responses])):
        add_legend(ax, key)
    return ax


def _edges(grid: Floats) -> Floats:
    half = (grid[1] - grid[0]) / 2 if len(grid) > 1 else 0.5
    return np.append(grid - half, grid[-1] + half)
