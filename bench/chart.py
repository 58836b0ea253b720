#!/usr/bin/env python3
"""Draws docs/benchmarks.svg from the first table of docs/benchmarks.md."""

import math
import re
from collections.abc import Iterator
from html import escape
from itertools import takewhile
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"
WIDTH, ROW_HEIGHT, TOP, LEFT, RIGHT = 920, 28, 76, 420, 896
# The chart has a background of its own, so it reads the same on a light page and a dark one.
PAPER, INK, FAINT, GRID = "#ffffff", "#1f2328", "#59636e", "#dfe3e8"
TUNED_COLOURS = {"yes": "#0969da", "no": "#bc4c00"}

Row = dict[str, str]


def first_table(page: str) -> list[Row]:
    page = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", page)
    lines = takewhile(bool, page[page.index("\n|") + 1 :].splitlines())
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def speed_ups(row: Row) -> dict[str, float]:
    return {title: float(row[title].removesuffix("x")) for title in ("Worst", "Mean", "Best") if row[title]}


def text(x: float, y: float, words: str, colour: str = INK, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" text-anchor="{anchor}">{escape(words, quote=False)}</text>'


def line(path: str, colour: str, width: float) -> str:
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def draw(rows: list[Row]) -> Iterator[str]:
    figures = [1, *(figure for row in rows for figure in speed_ups(row).values())]
    least, most = min(figures) / 1.3, max(figures) * 1.3
    bottom = TOP + ROW_HEIGHT * len(rows)

    def place(speed_up: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log(speed_up / least, most / least))

    size = f'width="{WIDTH}" height="{bottom + 32}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield f'<rect {size} rx="8" fill="{PAPER}"/>'
    yield text(16, 26, "Speed-up over the best peer. A dot is the geometric mean; end marks are the worst and the best.")
    yield text(16, 48, "● Tuned", TUNED_COLOURS["yes"])
    yield text(96, 48, "● Not tuned", TUNED_COLOURS["no"])
    yield text(place(1) - 8, TOP - 8, "← Tandem is slower", FAINT, "end")
    yield text(place(1) + 8, TOP - 8, "Tandem is faster →", FAINT)
    for tick in (step * 10.0**power for power in range(-3, 4) for step in (1, 2, 5)):
        if least <= tick <= most:
            yield line(f"M{place(tick)} {TOP}V{bottom}", INK if tick == 1 else GRID, 1.5 if tick == 1 else 1)
            yield text(place(tick), bottom + 18, f"{tick:g}x", FAINT, "middle")
    for index, row in enumerate(rows):
        y = TOP + ROW_HEIGHT * index + 18
        colour = TUNED_COLOURS[row["Tuned"]]
        places = {title: place(figure) for title, figure in speed_ups(row).items()}
        yield text(16, y + 4, row["Workloads"])
        yield text(236, y + 4, f"{row['Machine']}, {row['Peer']}", FAINT)
        yield line(f"M{min(places.values())} {y}H{max(places.values())}", colour, 2)
        for title, x in places.items():
            if title == "Mean":
                yield f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>'
                yield text(x + 4, y - 7, row["Mean"], colour)
            else:
                yield line(f"M{x} {y - 5}v10", colour, 2)
    yield "</svg>"


if __name__ == "__main__":
    chart = draw(first_table(PAGE.read_text(encoding="utf-8")))
    PAGE.with_suffix(".svg").write_text("\n".join(chart) + "\n", encoding="utf-8")
