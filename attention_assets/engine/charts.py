"""Small charts in one style, drawn by matplotlib. Each takes the columns of a query, and gives None without rows."""

from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

from attention_assets.engine.page import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Columns = Sequence[Sequence[Any]]

_INK, _ACCENT = "#4f43dd", "#e8710a"


def bars(columns: Columns, x_label: str, *y_labels: str) -> Picture | None:
    """The first column along the x axis, and a panel for each further one."""
    if not columns:
        return None
    panels = _panels(len(y_labels))
    for panel, values, label in zip(panels, columns[1:], y_labels, strict=True):
        panel.bar(columns[0], values, color=_INK)
        _label(panel, x_label, label)
    return _picture(panels)


def lines(columns: Columns, x_label: str, *y_labels: str, mark: float | None = None) -> Picture | None:
    """Like `bars`, with a dashed line at x = `mark`."""
    if not columns:
        return None
    panels = _panels(len(y_labels))
    for panel, values, label in zip(panels, columns[1:], y_labels, strict=True):
        panel.plot(columns[0], values, ".-", color=_INK)
        if mark is not None:
            panel.axvline(mark, color=_ACCENT, linestyle="--")
        _label(panel, x_label, label)
    return _picture(panels)


def long_tail(columns: Columns, x_label: str, y_label: str) -> Picture | None:
    """Counts of counts on logarithmic axes, where a power law is a straight line."""
    if not columns:
        return None
    from matplotlib.ticker import LogLocator, NullLocator

    [panel] = _panels(1)
    panel.loglog(columns[0], columns[1], ".", color=_INK)
    for axis, values in zip((panel.xaxis, panel.yaxis), columns, strict=True):
        # Plain numbers are easier to read than powers of ten, and much quicker to draw.
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(values) < 200 * max(min(values), 1) else (1,)))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_locator(NullLocator())
    _label(panel, x_label, y_label)
    return _picture([panel])


def funnel(columns: Columns) -> Picture | None:
    """A bar for each stage, from the top, with what is left after it."""
    if not columns:
        return None
    [panel] = _panels(1, left=0.04 + 0.011 * max(map(len, columns[0])))
    drawn = panel.barh(columns[0], columns[1], color=_INK)
    panel.bar_label(drawn, [f"{count:,}" for count in columns[1]], padding=4)
    panel.invert_yaxis()
    panel.margins(x=0.15)
    _label(panel, "rows", "")
    return _picture([panel])


def _panels(count: int, left: float = 0.13) -> list["Axes"]:
    from matplotlib.figure import Figure

    across = 1 if count == 1 else 2
    down = -(-count // across)
    height = 2.8 if down == 1 else 2 * down
    # Fixed margins, because measuring the labels would draw every chart three times.
    figure = Figure(figsize=(7, height))
    figure.subplots_adjust(left, bottom=0.55 / height, right=0.97, top=1 - 0.2 / height, wspace=0.35, hspace=0.45)
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _label(panel: "Axes", x_label: str, y_label: str) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

    panel.set(xlabel=x_label, ylabel=y_label)
    panel.spines[["top", "right"]].set_visible(False)
    locator = panel.xaxis.get_major_locator()
    if isinstance(locator, AutoDateLocator):
        panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif x_label in ("level", "depth"):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _picture(panels: list["Axes"]) -> Picture:
    png, figure = BytesIO(), panels[0].get_figure(root=True)
    assert figure is not None
    figure.savefig(png, format="png", dpi=90)
    return Picture(png.getvalue())
