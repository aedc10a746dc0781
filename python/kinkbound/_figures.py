"""The plots of a result's HTML as SVG files that stand alone."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ._errors import InputError

_LINE = 20
#: A little over the mean width of a letter in the legend.
_LETTER = 7.5
_STYLE = "text{fill:var(--faint);font:12px sans-serif}.kb-label{fill:var(--ink);font-size:13px}"


def _legend(figure: Element, width: float) -> tuple[Element, float]:
    """A page's legend is HTML. This is the same in SVG, and its height."""
    group, x, y = Element("g"), 72.0, 0.0
    for swatch in figure.iterfind("div/span/span"):
        name, colour = swatch.tail or "", swatch.attrib["style"].replace("background", "fill")
        if y == 0 or x + _LETTER * len(name) > width - 40:
            x, y = 72, y + _LINE
        SubElement(group, "rect", x=f"{x}", y=f"{y - 14}", width="10", height="10", style=colour)
        SubElement(group, "text", {"class": "kb-label"}, x=f"{x + 16}", y=f"{y - 4}").text = name
        x += 36 + _LETTER * len(name)
    return group, y + 6


def figure_svg(html: str, index: int) -> str:
    figures = re.findall(r"<figure>.*?</figure>", html, re.DOTALL)
    if not figures:
        raise InputError("this result has no figure")
    if not isinstance(index, int) or not -len(figures) <= index < len(figures):
        raise InputError(f"`index` is {index!r}, but the figures are 0 to {len(figures) - 1}")
    figure = ElementTree.fromstring(figures[index])
    plot = next(figure.iter("svg"))
    width, height = map(float, plot.attrib["viewBox"].split()[2:])
    legend, top = _legend(figure, width)
    size = {"width": f"{width:g}", "height": f"{height + top:g}"}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    svg.set("viewBox", "0 0 {width} {height}".format(**size))
    SubElement(svg, "title").text = plot.get("aria-label")
    SubElement(svg, "style").text = _STYLE
    SubElement(svg, "rect", size, style="fill:var(--paper)")
    svg.append(legend)
    SubElement(svg, "g", transform=f"translate(0 {top:g})").extend(plot)
    # Few programs outside browsers know CSS variables. The page defines its light colours first.
    colours = dict(reversed(re.findall(r"(--\w+):(#\w+)", html.partition("</style>")[0])))

    def resolved(style: str) -> str:
        return re.sub(r"var\((--\w+)\)", lambda found: colours[found[1]], style)

    for element in svg.iter():
        if element.tag == "style":
            element.text = resolved(_STYLE)
        elif "style" in element.attrib:
            element.set("style", resolved(element.attrib["style"]))
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
