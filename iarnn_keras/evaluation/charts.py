"""Line and bar charts, as SVG."""

import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Line = tuple[Sequence[float], Sequence[float]]


def draw_line_chart(
    lines: Mapping[str, Line],
    x_label: str,
    y_label: str,
    reference: tuple[str, Line] | None = None,
    points: tuple[str, Line] | None = None,
) -> str:
    """Draws each named line, a dotted reference line, and scattered points."""
    svg = io.StringIO()
    with _create_axes(svg, x_label, y_label) as axes:
        for name, line in lines.items():
            axes.plot(*line, marker="o", markersize=3, label=name)
        if reference:
            axes.plot(*reference[1], ":", color="grey", label=reference[0])
        if points:
            axes.plot(*points[1], "x", color="grey", label=points[0])
        if all(isinstance(x, int) for xs, _ in lines.values() for x in xs):
            axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend(frameon=False, fontsize="small")
    return svg.getvalue()


def draw_precision_coverage(result: Mapping[str, Any]) -> str:
    """Draws a split's curve, or its FAQ bot's, with the target precision."""
    result = result.get("faq", result)
    points = result["precision_coverage"]
    line = [point["coverage"] for point in points], [point["precision"] for point in points]
    target = "target", ([0, 1], [result["target_precision"]] * 2)
    return draw_line_chart(
        {"by threshold": line}, "Coverage: fraction answered", "Precision", target
    )


def draw_bar_chart(groups: Mapping[str, Mapping[str, float]], x_label: str, y_label: str) -> str:
    """Draws each named group's bars side by side. All groups have the same keys."""
    svg, width = io.StringIO(), 0.8 / len(groups)
    with _create_axes(svg, x_label, y_label) as axes:
        for offset, (name, bars) in enumerate(groups.items()):
            x_values = [i - 0.4 + (offset + 0.5) * width for i in range(len(bars))]
            axes.bar(x_values, list(bars.values()), width, label=name)
        axes.set_xticks(range(len(bars)), list(bars))
        axes.margins(y=0.3)
        axes.legend(frameon=False, fontsize="small")
    return svg.getvalue()


@contextlib.contextmanager
def _create_axes(svg: io.StringIO, x_label: str, y_label: str) -> Iterator[Any]:
    import matplotlib.figure  # Slow to import, and only reports need it.

    with matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "0", "text.parse_math": False}
    ):
        figure = matplotlib.figure.Figure(figsize=(4.6, 3.1), layout="constrained")
        axes = figure.subplots()
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
