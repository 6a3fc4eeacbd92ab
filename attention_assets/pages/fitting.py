"""Fitting a preview into the room that Dagster gives it in a window of 1280 pixels.

Dagster wraps a cell only between words, and hides what is still too wide behind a scroll bar below the last row.
"""

import re

from attention_assets.pages.page import Cell, Grid, Page

ROOM = 385
"""Pixels, as are the next."""
LETTER, HEADER_LETTER, PADDING = 8.4, 7.2, 17
LONGEST_WORD = int((ROOM - PADDING) / LETTER)
SHORTEST_LINE = 12
"""Letters. Text that is wrapped more tightly is hard to read."""

# Chinese and Japanese can be wrapped anywhere.
_WORD = r"[^\s\u2e80-\uffff]+"


def fitted(page: Page) -> Page:
    """With each grid that is too wide continued in further ones."""
    shown: Page = {}
    for title, part in page.items():
        for number, each in enumerate(_split(part) if isinstance(part, Grid) else [part], start=1):
            shown[title if number == 1 else f"{title}, part {number}"] = each
    return shown


def _split(grid: Grid) -> list[Grid]:
    """Each column goes to the first grid with room. A further grid repeats the row's name, or else its id."""
    rows = [{name: _shortened(cell) for name, cell in row.items()} for row in grid.rows]
    widths = {name: _width(name, [row[name] for row in rows]) for name in rows[0]}
    keys = [*[name for name, cell in rows[0].items() if isinstance(cell, str)][:1], next(iter(widths))]
    parts: list[list[str]] = []
    for name in widths:
        fresh = [[key] for key in keys if parts and key != name]
        chosen = next((part for part in parts + fresh if sum(widths[each] for each in [*part, name]) <= ROOM), [])
        if not any(chosen is part for part in parts):
            parts.append(chosen)
        chosen.append(name)
    return [Grid([{name: row[name] for name in part} for row in rows]) for part in parts]


def _shortened(cell: Cell) -> Cell:
    def cut(word: re.Match[str]) -> str:
        return word[0] if len(word[0]) <= LONGEST_WORD else f"{word[0][: LONGEST_WORD - 13]}…{word[0][-12:]}"

    return re.sub(_WORD, cut, cell) if isinstance(cell, str) else cell


def _width(name: str, cells: list[Cell]) -> float:
    texts = ["null" if cell is None else str(cell) for cell in cells]
    longest_word = max((len(word) for text in texts for word in re.findall(_WORD, text)), default=0)
    letters = max(longest_word, min(max(map(len, texts)), SHORTEST_LINE))
    return max(letters * LETTER, max(map(len, name.split())) * HEADER_LETTER) + PADDING
