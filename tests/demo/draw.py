"""Turns a captured terminal on stdin into an SVG that loads nothing from elsewhere."""

import io
import re
import sys

from rich.console import Console
from rich.text import Text


def draw(screen: str) -> str:
    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text.from_ansi(screen.rstrip("\n")), no_wrap=True)
    svg = console.export_svg(title="recant", unique_id="review")
    return re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)


if __name__ == "__main__":
    sys.stdout.write(draw(sys.stdin.read()))
