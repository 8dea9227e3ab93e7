"""Text that stays text when a spreadsheet opens the file."""

import re

# Quotes before the sign count too, so that text which already looks guarded comes back unchanged.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")  # noqa: RUF001 (Excel takes the wide signs too)


def text_cell(text: str) -> str:
    """`text`, behind a quote if a spreadsheet would take it for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """The text that `text_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
