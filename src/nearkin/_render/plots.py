"""Plots of plain arrays. Each draws on the axes given, or on a new figure, and returns the axes."""

import io
import math
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator, NullFormatter

from nearkin._render.wording import clipped, number
from nearkin._runtime.arrays import Floats
from nearkin._runtime.files import atomic_write
from nearkin._tables import printable
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    from nearkin._tuning.curve import Curve

BLUE, ORANGE, GRAY, INK = "#2a7ab9", "#d9701a", "#8a949e", "#1d2733"
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
_SIZE, _PAGE_SIZE = (6.8, 4.4), (4.6, 3.5)
_LETTERS_PER_INCH = 16
_FORMATS = ("png", "svg", "pdf")


def label(text: object) -> str:
    """A user's text, which matplotlib must not take for mathematics."""
    return printable(clipped(text)).replace("$", r"\$")


def prepared(ax: Any, x_title: str, y_title: str) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_SIZE, layout="constrained").subplots()
    ax.set(xlabel=x_title, ylabel=y_title)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GRAY)
    ax.tick_params(which="both", color=GRAY, labelsize="small")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PlainTicks())
    return ax


class PlainTicks(Formatter):
    """1,500 and 2.5M, with no offset or power hidden in a corner."""

    def __call__(self, value: float, position: int | None = None) -> str:
        largest = max(map(abs, self.axis.get_view_interval())) if self.axis else abs(value)
        for unit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
            if value and unit <= largest < 1000 * unit:
                return number(value / unit, 12) + suffix
        return number(value if abs(value) > 1e-12 * largest else 0.0, 12)


def add_legend(ax: Any, entries: Sequence[tuple[Any, str]]) -> None:
    """Above the plot, where it hides nothing."""
    room = _LETTERS_PER_INCH * (ax.figure.bbox.width / ax.figure.dpi - 1.0)
    lines = math.ceil(sum(len(text) + 6 for _, text in entries) / max(room, 1.0))
    # The texts are set afterwards, as matplotlib drops a label that starts with an underscore.
    legend = ax.legend(
        [handle for handle, _ in entries],
        ["x"] * len(entries),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=-(-len(entries) // lines),
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for drawn, (_, text) in zip(legend.get_texts(), entries, strict=True):
        drawn.set_text(text)


def plot_curve(curve: "Curve", ax: Any = None) -> Any:
    """The held-out loss against k, with one standard error on each side."""
    ax = prepared(ax, "k", curve.loss_title)
    k, loss, error = curve.k, curve.loss, np.nan_to_num(curve.standard_error)
    band = ax.fill_between(k, loss - error, loss + error, color=BLUE, alpha=0.15, linewidth=0)
    (line,) = ax.plot(k, loss, color=BLUE, marker="." if len(k) <= 30 else None)
    (best,) = ax.plot(curve.best_k, curve.best_loss, "o", color=ORANGE, zorder=3)
    entries = [(line, f"{curve.weights} weights"), (band, "standard error")]
    entries.append((best, f"best: k = {curve.best_k:,}"))
    # A constant that is far worse, or a vast loss at k = 1, would flatten the part that matters.
    reach = 8 * max(np.median(loss) - curve.best_loss, error[loss.argmin()])
    if curve.baseline <= max(min(loss.max(), curve.best_loss + reach), 3 * curve.best_loss):
        entries.append((ax.axhline(curve.baseline, color=GRAY, linestyle="--"), "a constant"))
        reach = max(reach, 1.3 * (curve.baseline - curve.best_loss))
    if 0 < 2 * reach < ax.get_ylim()[1] - curve.best_loss:
        ax.set_ylim((loss - error).min() - 0.05 * reach, curve.best_loss + reach)
    if k[-1] >= 30 * k[0]:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if k[-1] < 500 * k[0] else (1,)))
        ax.xaxis.set(major_formatter=PlainTicks(), minor_formatter=NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    add_legend(ax, entries)
    return ax


def plot_agreement(
    series: Sequence[tuple[str, Floats, Floats, Floats | None]],
    titles: tuple[str, str],
    ax: Any = None,
) -> Any:
    """What happened against what was predicted. A series is a name, those two, and any bars' lengths."""
    ax, entries = prepared(ax, *titles), []
    for color, (name, predicted, actual, error) in zip(PALETTE, series, strict=False):
        if error is None:
            size, alpha = (18, 0.7) if len(actual) <= 500 else (6, 0.3)
            drawn = ax.scatter(predicted, actual, size, color, alpha=alpha, linewidths=0)
        else:
            drawn = ax.errorbar(predicted, actual, error, fmt="o", color=color, lw=1, markersize=5)
        entries.append((drawn, name))
    ends = (min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1]))
    # Rare events range far beyond their predictions, which a shared scale would squeeze to a line.
    is_squeezed = series[0][3] is None and np.ptp(ends) > 5 * np.ptp(ax.get_xlim())
    (ideal,) = ax.plot(ends, ends, scalex=False, color=GRAY, linestyle="--", linewidth=1, zorder=0)
    ax.set(xlim=ax.get_xlim() if is_squeezed else ends, ylim=ends)
    add_legend(ax, [*entries, (ideal, "ideal")])
    return ax


def check_plot_path(path: str | os.PathLike[str]) -> str:
    """The format that the file's extension names."""
    if (extension := Path(path).suffix.lower()[1:]) not in _FORMATS:
        raise NearkinError(
            f"Cannot draw to {printable(os.fspath(path))}: end the name in .png, .svg or .pdf."
        )
    return extension


def save_plot(draw: Callable[..., Any], path: str | os.PathLike[str]) -> None:
    """`draw` takes axes as `ax`. No window opens, and the file is written atomically."""
    image = _drawn(draw, _SIZE, format=check_plot_path(path), dpi=150)
    with atomic_write(path) as temporary:
        temporary.write_bytes(image)


def to_svg(draw: Callable[..., Any]) -> bytes:
    """Small enough to read on a phone, and the same bytes every time."""
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser draws the letters, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return _drawn(draw, _PAGE_SIZE, format="svg", metadata=unsigned)


def _drawn(draw: Callable[..., Any], size: tuple[float, float], **options: Any) -> bytes:
    figure, image = Figure(size, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(image, **options)
    return image.getvalue()
