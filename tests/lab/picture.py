"""Draws a captured screen: `tmux capture-pane -peN | picture.py COLUMNS FILE.png` (or .svg).

It needs python3-rich, and for PNG librsvg2-bin and fonts-dejavu-core.
"""

import html
import subprocess
import sys

from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 9
THEME = TerminalTheme(
    (24, 24, 28), (216, 216, 216),
    [(0, 0, 0), (224, 80, 80), (96, 190, 100), (226, 186, 70), (80, 130, 226), (190, 110, 200), (70, 186, 200),
     (216, 216, 216)],
    [(118, 118, 118), (255, 110, 110), (130, 226, 130), (255, 226, 100), (120, 166, 255), (226, 146, 236),
     (110, 226, 236), (255, 255, 255)])


def colours(style):
    ink = style.color.get_truecolor(THEME) if style.color else THEME.foreground_color
    paper = style.bgcolor.get_truecolor(THEME, False) if style.bgcolor else THEME.background_color
    return (paper.hex, ink.hex) if style.reverse else (ink.hex, paper.hex)


def draw_run(text, style, column, row):
    """Places each character in its own cell, so that a fallback font cannot shift the columns."""
    ink, paper = colours(style)
    x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
    if paper != THEME.background_color.hex:
        yield f'<rect x="{x}" y="{y}" width="{cell_len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}" fill="{paper}"/>'
    looks = (' font-weight="bold"' * bool(style.bold) + ' opacity="0.6"' * bool(style.dim)
             + ' text-decoration="underline"' * bool(style.underline))
    yield f'<g fill="{ink}"{looks}>'
    for character in text:
        if character != " ":
            yield f'<text x="{x}" y="{y + 14}">{html.escape(character)}</text>'
        x += cell_len(character) * CELL_WIDTH
    yield "</g>"


def draw(capture, columns):
    console = Console(width=columns)
    lines = Text.from_ansi(capture).split(allow_blank=True)
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
           'font-family="DejaVu Sans Mono, monospace" font-size="15">'
           f'<rect width="100%" height="100%" fill="{THEME.background_color.hex}"/>')
    for row, line in enumerate(lines):
        column = 0
        for run in line.render(console):
            yield from draw_run(run.text, run.style or console.get_style("none"), column, row)
            column += cell_len(run.text)
    yield "</svg>\n"


def main(columns, path):
    svg = "".join(draw(sys.stdin.read(), int(columns))).encode()
    if path.endswith(".png"):
        svg = subprocess.run(["rsvg-convert"], input=svg, stdout=subprocess.PIPE, check=True).stdout
    with open(path, "wb") as file:
        file.write(svg)


if __name__ == "__main__":
    main(*sys.argv[1:])
