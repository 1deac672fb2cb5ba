"""A result as Markdown, short enough to read in a pull request."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rademacher._certificate.display import Displayable
from rademacher._report.view import Grid, Section, presenter_of
from rademacher._report.wording import plain

_MOST_ROWS = 10
# In a word, any of these could be markup, mathematics, a link, a mention or an emoji.
_ACTIVE = re.compile(r"[\\`*_~\[\]<>&$@#|:]|www\.|^gh-\d", re.IGNORECASE)
_WORD = re.compile(r"(\(*)(\S+?)([,.;:)]*)(?!\S)")
_STARTS_A_BLOCK = re.compile(r"^(\d*)(?=[-+=]|(?<=\d)[.)](?:\s|$))")


def as_markdown(result: Displayable) -> str:
    """Return the claim, its caveats and the first table. All else is folded away."""
    view = presenter_of(result).view(result)
    sections = [one for one in view.sections if not one.page_only and not one.is_empty]
    table = next((one for one in sections if one.grid and not one.grid.totalled), None)
    facts = [f"{name}: {_inline(value)}" for name, value in view.facts]
    blocks = [f"### {_inline(view.title)}", _paragraph(view.claim), " · ".join(facts)]
    blocks += [f"> {_paragraph(caveat)}" for caveat in view.caveats]
    if table is not None:
        blocks += _blocks(replace(table, title=""))
    if folded := [block for one in sections if one is not table for block in _blocks(one)]:
        blocks += ["<details><summary>Details</summary>", *folded, "</details>"]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(section: Section) -> Iterator[str]:
    if section.title:
        yield f"#### {_inline(section.title)}"
    yield from map(_paragraph, section.paragraphs)
    if section.grid:
        yield from _table(section.grid)
    yield "\n".join(f"- {_paragraph(item.mark)}: {_inline(item.text)}" for item in section.items)


def _table(grid: Grid) -> Iterator[str]:
    shown = grid.rows[: max(grid.brief or 2 * _MOST_ROWS, _MOST_ROWS)]
    # A table is cut at its bars before code spans are looked for.
    cells = [[_inline(cell).replace("|", r"\|") for cell in row] for row in (grid.header, *shown)]
    cells.insert(1, ["--:" if numeric else "---" for numeric in grid.numeric_columns()])
    yield "\n".join(f"| {' | '.join(row)} |" for row in cells)
    if left_out := len(grid.rows) + grid.omitted - len(shown):
        yield f"And {left_out:,} more."


def _paragraph(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\", _inline(text).strip())


def _inline(text: str) -> str:
    return _WORD.sub(lambda word: word[1] + _literal(word[2]) + word[3], plain(text))


def _literal(word: str) -> str:
    """Put a word in a code span if need be. A backslash would not stop a mention or a link."""
    if word in ("#", "<", ">") or not _ACTIVE.search(word):
        return {"#": r"\#", "<": "&lt;", ">": "&gt;"}.get(word, word)
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    padding = " " if "`" in word else ""
    return f"{fence}{padding}{word}{padding}{fence}"
