"""Sheets with one crimp a row: its curve, or its features."""

import re
from collections import Counter, defaultdict

import numpy as np

from crimpwatch_shared.median import median
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.trace.faults import LARGEST
from crimpwatch_trainer.reading.formats.sheet import ROWS_TRIED
from crimpwatch_trainer.reading.options import Purpose
from crimpwatch_trainer.reading.shapes.part import EDGE, Part
from crimpwatch_trainer.reading.words import FORCE, MISSING, MOST_CLASSES, is_good, listed, name_key, quoted

SHORTEST_CURVE = 16
_SMOOTH = 0.2
"""The variance of a curve's steps is under this share of that of its values. For noise the share is 2."""
_NUMBERED_NAME = re.compile(r"(\D*?)((?:(?<![^\W_])-)?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(\D*)")
"""What stands before a name's one number, the number, and what follows it: s17, -0.5 ms."""


def read_rows(part: Part) -> None:
    sheet, purpose = part.sheet, part.purpose
    if "label" not in part.roles and (label := _nameless_label(part)):
        part.assign("label", label)
    series = [] if part.is_table else _series(part)
    if not (
        columns := part.roles["features"] or series or sorted({*part.roles["unused"]} & {*sheet.numeric})
    ):
        raise sheet.error("no column of numbers is left to read. Check --ignore and --label.")
    sheet.require_numbers(columns, MISSING if purpose in (Purpose.SELECT, Purpose.INSPECT) else frozenset())
    is_table = part.is_table or not _holds_curves(part, columns, is_series=bool(series))
    counts = Counter(sheet.names if is_table or columns != sorted(columns) else ())
    for name in (sheet.names[column] for column in columns if counts[sheet.names[column]] > 1):
        raise sheet.error(f"two columns are called {quoted(name)}. Rename one.")
    if part.options.decimal is None:
        sheet.require_thousands(columns, along_rows=not is_table)

    part.assign(kind := "features" if is_table else "samples", columns)
    # A model that names its features leaves the other columns out as a matter of course.
    if part.roles["unused"] and purpose in (Purpose.TRAIN, Purpose.SELECT) and not part.features:
        sheet.notes.append(f"not {kind}, and left out: {listed(part.names('unused'))}.")
    side_by_side = columns == list(range(columns[0], columns[-1] + 1))  # and so need no copy
    values = sheet.numbers[:, columns[0] : columns[-1] + 1] if side_by_side else sheet.numbers[:, columns]
    lengths = _checked_lengths(part, columns, values, may_end_early=not is_table)
    if is_table:
        part.rows, part.features = values, part.features or tuple(part.names("features"))
    else:
        part.rows = np.fromiter(map(Stroke, values), object, len(values))
        for row in np.flatnonzero(lengths < len(columns)):
            part.rows[row] = Stroke(values[row, : lengths[row]])


def _holds_curves(part: Part, columns: list[int], *, is_series: bool) -> bool:
    """Rows that are no curves are refused, but `inspect` shows them as a table."""
    sheet = part.sheet
    if _are_curves(sheet.numbers[:ROWS_TRIED, columns]):
        return True
    if (is_series or not sheet.header) and are_smooth(sheet.numbers[:, columns[:SHORTEST_CURVE]].T):
        cure = "Transpose the file to one crimp a row, or read one column with --channel."
        raise sheet.error(f"the curves run down the columns. {cure}")
    if is_series or part.purpose is Purpose.INSPECT:
        return is_series
    model = " (a model must have been trained with it too)" if part.purpose is Purpose.JUDGE else ""
    raise sheet.error(
        f"the numbers of a row ({len(columns):,}) do not make a curve. If they are "
        f"features, add --table{model}; if they are channels of a recording, add --channel NAME."
    )


def _are_curves(rows: np.ndarray) -> bool:
    """In a curve each sample is like the one before it; features side by side have nothing in common."""
    if rows.shape[1] < SHORTEST_CURVE:
        return False
    # Ranks, so that one huge counter or spike does not count. In random order they step by a third.
    ranks = np.nan_to_num(rows).argsort(axis=1, kind="stable").argsort(axis=1)
    return bool(median(np.abs(np.diff(ranks)).mean(axis=1)) < 0.2 * rows.shape[1]) or are_smooth(rows)


def are_smooth(rows: np.ndarray) -> bool:
    """True if in most rows the steps are small beside the whole swing."""
    if rows.shape[1] < SHORTEST_CURVE or not len(rows):
        return False
    inner = np.nan_to_num(rows[:, EDGE:-EDGE])
    return bool(np.mean(np.diff(inner).var(axis=1) < _SMOOTH * inner.var(axis=1)) > 0.5)


def _nameless_label(part: Part) -> list[int]:
    """Without a header: a column with a word for good, or an outer column of a few words or whole numbers."""
    sheet, free = part.sheet, part.roles["unused"]
    if len(free) < 2:
        return []
    if not sheet.header:
        texts = [c for c in free if c in sheet.text and c not in sheet.numeric]
        worded = [c for c in texts if any(is_good(word, part.options.good) for word in set(sheet.text[c]))]
        if len(worded) == 1:
            return worded
        is_table = part.is_table or not _are_curves(sheet.numbers[:ROWS_TRIED, free])
        for end, beside in ((free[-1], free[-2]), (free[0], free[1])):
            count = sheet.class_count(end)
            # The end of a curve in counts is a small whole number too, but so is the sample beside it.
            stands_out = end == free[-1] if is_table else 4 * count < len(np.unique(sheet.numbers[:, beside]))
            stands_out &= count >= 2 and not np.isnan(sheet.numbers[:, end]).any()
            if (stands_out or texts == [end]) and count <= min(MOST_CLASSES, len(sheet) // 2):
                return [end]
    return free[-1:] if part.purpose is Purpose.SELECT and sheet.class_count(free[-1]) < np.inf else []


def _series(part: Part) -> list[int]:
    """The columns of the force, whose names differ only by a number, in the order of those numbers."""
    sheet, channel = part.sheet, part.options.channel
    families: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for column in filter(sheet.is_named, part.roles["unused"]):
        if match := _NUMBERED_NAME.fullmatch(sheet.names[column].casefold()):
            name = name_key(f"{match[1]} {match[3]}").strip()
            families[name].append((float(match[2].replace(",", ".")), column))
    names = [name for name, own in families.items() if len(own) >= SHORTEST_CURVE]
    chosen = [n for n in names if (n == name_key(channel) if channel else FORCE.search(n))] or names
    if channel is None and len(chosen) > 1:  # times only rise
        rows = {n: sheet.numbers[:ROWS_TRIED, [column for _, column in sorted(families[n])]] for n in chosen}
        chosen = [name for name in chosen if (np.diff(rows[name]) < 0).any()] or chosen
    if len(chosen) > 1:
        raise sheet.error(f"which series is the force? Give --channel, one of {listed(names)}.")
    others = [column for name in names if name not in chosen for _, column in families[name]]
    part.assign("ignored", part.roles["ignored"] + others)
    return [column for name in chosen for _, column in sorted(families[name])]


def _checked_lengths(
    part: Part, columns: list[int], values: np.ndarray, *, may_end_early: bool
) -> np.ndarray:
    """Each row's length. A value within it that is missing or out of range is refused, or else told of."""
    sheet, purpose, lengths = part.sheet, part.purpose, np.full(len(values), len(columns))
    odd = np.flatnonzero(
        ~(np.vecdot(values, values) < LARGEST**2)
    )  # one quick pass finds the rows to look at
    missing = np.isnan(rows := values[odd])
    lengths[odd] -= missing[:, ::-1].argmin(axis=1) * may_end_early
    missing &= (np.arange(len(columns)) < lengths[odd, None]) & (purpose is not Purpose.SELECT)
    unfit = missing | (rows >= LARGEST) | (rows <= -LARGEST)
    if count := np.count_nonzero(unfit.any(axis=1)):
        first, index = divmod(int(unfit.argmax()), len(columns))
        value, place = rows[first, index], (odd[first], columns[index])
        flaw = "has no value" if np.isnan(value) else f"holds {value:g}, which is out of range"
        if purpose in (Purpose.TRAIN, Purpose.SELECT):
            others = f" ({count:,} rows are like it)" if count > 1 else ""
            raise sheet.error(f"the cell {flaw}{others}. Correct it or delete the row.", *place)
        sheet.notes.append(
            f"{sheet.where(*place)} {flaw}. Crimps with such a cell cannot be judged: {count:,}."
        )
    return lengths
