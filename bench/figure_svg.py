"""Prints the first plot of a report page as a standalone SVG: figure_svg.py PAGE.html > PLOT.svg"""

import re
import sys
from pathlib import Path

WIDTH, LEGEND_HEIGHT, LETTER_WIDTH = 780, 46, 5.9


def standalone(page: str) -> str:
    # The light colours come first in the page, so they win.
    colours = dict(reversed(re.findall(r"(--\w+):(#\w+)", page)))
    figure = re.findall(r"<figure>.*?</figure>", page)[0]
    figure = re.sub(r"var\((--\w+)\)", lambda name: colours[name[1]], figure)
    height, marks = re.findall(r'<svg viewBox="0 0 \d+ (\d+)"[^>]*>(.*)</svg>', figure)[0]
    legend, left, top = "", 20.0, 10
    for colour, name in re.findall(r'background:(#\w+)"></span>([^<]*)', figure):
        length = 30 + LETTER_WIDTH * len(re.sub(r"&#\d+;", ".", name))
        if left + length > WIDTH:
            left, top = 20.0, top + 18
        legend += f'<rect x="{left:.0f}" y="{top}" width="10" height="10" fill="{colour}"/>'
        legend += f'<text x="{left + 15:.0f}" y="{top + 9}">{name}</text>'
        left += length
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} '
        f'{int(height) + LEGEND_HEIGHT}" font-family="Helvetica,Arial,sans-serif" font-size="12" '
        f'fill="{colours["--ink"]}">\n<rect width="100%" height="100%" '
        f'fill="{colours["--paper"]}"/>\n{legend}\n'
        f'<g transform="translate(0 {LEGEND_HEIGHT})">{marks}</g>\n</svg>'
    )


if __name__ == "__main__":
    print(standalone(Path(sys.argv[1]).read_text()))
