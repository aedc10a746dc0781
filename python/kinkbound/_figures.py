"""The plots of a result's HTML as files that stand alone."""

import importlib
import os
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ._errors import InputError
from ._paths import Path

_LINE = 20
#: A little over the mean width of a letter.
_LETTER = 7.5
_TEXT = "fill:var(--faint);font-size:12px"
_LABEL = "fill:var(--ink);font-size:13px"
_MIX = r"color-mix\(in srgb,(#\w+) (\d+)%,(#\w+)\)"


def figure_file(html: str, path: Path, index: int) -> str | bytes:
    """What to save under `path`: all of `html`, or one of its figures."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".html":
        return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>kinkbound</title>\n{html}'
    if suffix == ".svg":
        return figure_svg(html, index)
    if suffix != ".pdf":
        raise InputError(f"`path` is {os.fspath(path)!r}, but must end in .pdf, .svg or .html")
    try:
        drawing = importlib.import_module("._figures_pdf", __package__)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("a PDF needs matplotlib: pip install matplotlib") from error
    return bytes(drawing.pdf_of(_standalone(html, index)))


def figure_svg(html: str, index: int) -> str:
    return ElementTree.tostring(_standalone(html, index), encoding="unicode") + "\n"


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    child = SubElement(parent, tag, {k.replace("_", "-"): f"{v}" for k, v in attributes.items()})
    child.text = text
    return child


def _legend(figure: Element, width: float) -> tuple[Element, float]:
    """A page's legend is HTML. This is the same in SVG, and its height."""
    group, x, y = Element("g"), 72.0, 0.0
    for swatch in figure.iterfind("div/span/span"):
        name, colour = swatch.tail or "", swatch.attrib["style"].replace("background", "fill")
        if y == 0 or x + _LETTER * len(name) > width - 40:
            x, y = 72, y + _LINE
        _add(group, "rect", x=x, y=y - 14, width=10, height=10, style=colour)
        _add(group, "text", name, x=x + 16, y=y - 4, style=_LABEL)
        x += 36 + _LETTER * len(name)
    return group, y + 6


def _heat_map(figure: Element) -> Element:
    """A page's heat map is bands of HTML cells, each with a first row and column of names."""
    plot, width, top = Element("svg"), 780.0, 0.0
    for band in figure.iterfind("div[@role='img']/div"):
        count = 1 + int(re.findall(r"repeat\((\d+)", band.attrib["style"])[0])
        texts = ["".join(cell.itertext()) for cell in band]
        left = 16 + _LETTER * max(map(len, texts[::count]))
        step = min(140, max(27, (780 - left) // (count - 1)))
        heading = _LETTER * max(map(len, texts[1:count]))
        top += 10 + (heading if heading > step else _LINE)
        for place, (cell, text) in enumerate(zip(band, texts, strict=True)):
            row, column = divmod(place, count)
            x, y, half = left + step * (column - 1), top + 29 * (row - 1), (step - 3) / 2
            style = cell.get("style", "")
            for side, colour in enumerate(re.findall(r"(color-mix.*?\)\)) 50%", style)):
                fill = f"fill:{colour}"
                _add(plot, "rect", x=x + side * half, y=y, width=half, height=26, style=fill)
            if "repeating" in style:
                lines = "".join(f"M{x + at} {y + 26}l7 -26" for at in range(0, int(step) - 9, 7))
                _add(plot, "path", d=lines, style="stroke:var(--wash);stroke-width:2")
            if column == 0:
                _add(plot, "text", text, x=left - 8, y=y + 18, text_anchor="end")
            elif row == 0 and heading > step:
                upright = _add(plot, "g", transform="rotate(-90)")
                _add(upright, "text", text, x=6 - top, y=x + half + 4)
            else:
                _add(plot, "text", text, x=x + half, y=y + 18, text_anchor="middle", style=_LABEL)
        width, top = max(width, left + step * (count - 1)), top + 29 * (len(band) // count - 1)
    plot.set("viewBox", f"0 0 {width} {top + 6}")
    return plot


def _mixed(found: re.Match[str]) -> str:
    first, second = (bytes.fromhex(found[group][1:]) for group in (1, 3))
    share = int(found[2]) / 100
    return "#" + bytes(round(b + share * (a - b)) for a, b in zip(first, second, strict=True)).hex()


def _standalone(html: str, index: int) -> Element:
    figures = re.findall(r"<figure>.*?</figure>", html, re.DOTALL)
    if not figures:
        raise InputError("this result has no figure")
    if not isinstance(index, int) or not -len(figures) <= index < len(figures):
        raise InputError(f"`index` is {index!r}, but the figures are 0 to {len(figures) - 1}")
    figure = ElementTree.fromstring(figures[index])
    plot = figure.find(".//svg")
    if plot is None:
        plot = _heat_map(figure)
    width, height = map(float, plot.attrib["viewBox"].split()[2:])
    legend, top = _legend(figure, width)
    size = {"width": f"{width:g}", "height": f"{height + top:g}"}
    svg = Element("svg", size | {"font-family": "sans-serif"}, xmlns="http://www.w3.org/2000/svg")
    svg.set("viewBox", "0 0 {width} {height}".format(**size))
    _add(svg, "title", figure.findtext("figcaption"))
    _add(svg, "rect", style="fill:var(--paper)", **size)
    svg.append(legend)
    _add(svg, "g", transform=f"translate(0 {top:g})").extend(plot)
    for text in svg.iter("text"):
        text.attrib.setdefault("style", _LABEL if text.attrib.pop("class", "") else _TEXT)
    # Few programs outside browsers know CSS variables. The page defines its light colours first.
    colours = dict(reversed(re.findall(r"(--\w+):(#\w+)", html.partition("</style>")[0])))
    for element in svg.iterfind(".//*[@style]"):
        style = re.sub(r"var\((--\w+)\)", lambda found: colours[found[1]], element.attrib["style"])
        element.set("style", re.sub(_MIX, _mixed, style))
    return svg
