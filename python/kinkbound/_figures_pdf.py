"""Draws our own SVG figures with matplotlib, which writes the PDF and embeds its fonts."""

import io
import re
from xml.etree.ElementTree import Element

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

_POINTS_PER_INCH = 72
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}


def _path(commands: str) -> Path:
    """The figures use only straight lines."""
    points, codes = [], []
    x = y = 0.0
    for letter, text in re.findall(r"([A-Za-z])([^A-Za-z]*)", commands):
        values = [float(value) for value in text.split()]
        dx, dy = (x, y) if letter.islower() else (0, 0)
        if letter in "MmLlHh":
            x = dx + values[0]
        if letter in "MmLlVv":
            y = dy + values[-1]
        points.append((x, y))
        codes.append({"M": Path.MOVETO, "Z": Path.CLOSEPOLY}.get(letter.upper(), Path.LINETO))
    return Path(points, codes)


def _shape(element: Element) -> Patch | None:
    def numbers(*names: str) -> list[float]:
        return [float(element.get(name, 0)) for name in names]

    if element.tag == "circle":
        x, y, radius = numbers("cx", "cy", "r")
        return Circle((x, y), radius)
    if element.tag == "rect":
        x, y, width, height = numbers("x", "y", "width", "height")
        return Rectangle((x, y), width, height)
    return PathPatch(_path(element.attrib["d"])) if element.get("d") else None


def _draw(axes: Axes, element: Element, place: Affine2D) -> None:
    style = dict(re.findall(r"([\w-]+):([^;]+)", element.get("style", "")))
    if move := re.fullmatch(r"(translate|rotate)\((.*)\)", element.get("transform", "")):
        step = Affine2D().translate if move[1] == "translate" else Affine2D().rotate_deg
        place = Affine2D((step(*map(float, move[2].split())) + place).get_matrix())
    if element.tag == "text":
        x, y = place.transform((float(element.attrib["x"]), float(element.attrib["y"])))
        axes.text(
            x,
            y,
            element.text or "",
            color=style["fill"],
            fontsize=float(style["font-size"].removesuffix("px")) * 0.9,  # DejaVu Sans is wide
            ha=_ALIGNMENT[element.get("text-anchor", "start")],
            rotation=90 if abs(place.get_matrix()[0, 0]) < 0.5 else 0,
            rotation_mode="anchor",
            parse_math=False,
        )
    elif shape := _shape(element):
        shape.set(
            facecolor=style.get("fill", "none"),
            edgecolor=style.get("stroke", "none"),
            linewidth=float(style.get("stroke-width", 0)),
            linestyle=(0, (3, 2)) if "stroke-dasharray" in style else "-",
            joinstyle="round",
            transform=place + axes.transData,
            clip_on=False,
        )
        axes.add_artist(shape)
    for child in element:
        _draw(axes, child, place)


def pdf_of(svg: Element) -> bytes:
    """One pixel of the figure becomes one point."""
    width, height = float(svg.attrib["width"]), float(svg.attrib["height"])
    content = io.BytesIO()
    # TrueType, since journals refuse matplotlib's usual Type 3 fonts. Names are never read as TeX.
    with rc_context({"pdf.fonttype": 42, "text.usetex": False, "savefig.bbox": "standard"}):
        figure = Figure(figsize=(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
        _draw(axes, svg, Affine2D())
        figure.savefig(content, format="pdf", metadata={"Title": svg.findtext("title")})
    return content.getvalue()
