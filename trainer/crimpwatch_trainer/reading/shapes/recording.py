"""A continuous recording, one sample a row."""

import re

import numpy as np

from crimpwatch_shared.trace.faults import LARGEST
from crimpwatch_trainer.reading.options import Purpose
from crimpwatch_trainer.reading.shapes.cutting import cut_strokes
from crimpwatch_trainer.reading.shapes.part import Part, Recording
from crimpwatch_trainer.reading.shapes.rows import SHORTEST_CURVE, are_smooth
from crimpwatch_trainer.reading.shapes.timebase import find_timebase
from crimpwatch_trainer.reading.shapes.units import VOLTS, own_unit, stated_rate, stated_unit
from crimpwatch_trainer.reading.words import FORCE, MOST_CLASSES, listed, name_key, quoted

_FASTEST_PRESS_HZ = 20
"""Rows that follow each other faster than this are samples, and not crimps."""
_MOST_CHANNELS = 64


def is_recording(part: Part) -> bool:
    sheet, options = part.sheet, part.options
    if part.is_table or not 0 < len(sheet.numeric) < min(len(sheet), _MOST_CHANNELS):
        return False
    rates = [
        stated_rate(sheet) or 0,
        *(1 / abs(step * unit) for _, step, unit in part.clocks.values() if unit),
    ]
    if options.channel is not None or max(rates) > _FASTEST_PRESS_HZ:
        return True
    channels = [column for column in sheet.numeric if column not in part.clocks]
    if len(channels) >= SHORTEST_CURVE or options.sample_rate is not None:
        return len(channels) < SHORTEST_CURVE
    return "label" not in part.roles and (len(channels) <= 1 or are_smooth(sheet.numbers[:, channels].T))


def read_recording(part: Part, *, one_crimp: bool) -> None:
    """With `one_crimp`, a file in which no strokes can be told apart is one stroke, fit or not."""
    sheet, options = part.sheet, part.options
    if options.label is None and any(name_key(name) in ("y", "status") for name in part.names("label")):
        part.roles["unused"] += part.roles.pop("label")  # a channel, or a logger's own status, is no class
    clocks = {column: clock for column, clock in part.clocks.items() if column in part.roles["unused"]}
    part.assign("time", list(clocks))
    channels = [column for column in sheet.numeric if column in part.roles["unused"]]
    channel = _channel(part, channels)
    # A column of a few whole numbers stays unused, as it may hold labels.
    part.assign("channels", [c for c in channels if c == channel or sheet.class_count(c) > MOST_CLASSES])
    needed = [channel, *(column for column in clocks if column in sheet.numeric)]
    sheet.require_numbers(needed)
    if options.decimal is None:
        sheet.require_thousands(needed, along_rows=False)

    rate, breaks, even = find_timebase(sheet, clocks, channel, options.sample_rate)
    volts = own_unit(sheet, channel, VOLTS) or stated_unit(sheet, channel, VOLTS) or 1
    samples, rows, name = sheet.numbers[:, channel] * volts, np.arange(len(sheet)), sheet.names[channel]
    samples[np.abs(samples) >= LARGEST] = np.inf  # instruments write 9.9e37 for a sample out of range
    if even is not None:
        samples, breaks, rows = np.interp(even, rows, samples), even.searchsorted(breaks), even.astype(int)
        sheet.notes.append("the samples are unevenly spaced in time, and are interpolated to an even rate.")
    strokes, spans = cut_strokes(samples, rate, breaks, one_crimp=one_crimp, resampled=even is not None)
    if not strokes and part.purpose is not Purpose.INSPECT:
        if rate is None:
            raise sheet.error("the recording does not state its rate. Give --sample-rate HZ.")
        raise sheet.error(
            f"no stroke is found in channel {quoted(name)}, {len(samples) / rate:.3g} s at {rate:,.10g} Hz. "
            "Look at it with `crimpwatch inspect --plot`, then check --channel and --sample-rate."
        )
    part.recording = Recording(samples, rate, name, [sheet.names[c] for c in channels], strokes, spans)
    part.rows = np.fromiter(strokes, object, len(strokes))
    part.row_numbers = sheet.row_numbers[rows[[start for start, _ in spans]]]
    part.middles = rows[[(start + stop) // 2 for start, stop in spans]]


def _channel(part: Part, channels: list[int]) -> int:
    sheet, wanted = part.sheet, part.options.channel
    if not channels:
        raise sheet.error("the recording has times but no channel. Export it again.")
    names = listed(sheet.names[column] for column in channels)
    if wanted is None:
        likely = [column for column in channels if FORCE.search(sheet.keys[column])] or channels
        if len(likely) > 1 and part.purpose is not Purpose.INSPECT:
            raise sheet.error(f"which channel is the force? Give --channel, one of {names}.")
        return likely[0]
    # "2" and "B" mean CH2, AI2 (V) and Channel B, sooner than the second column.
    key = re.escape(name_key(wanted))
    whole_name = rf"{key} ?([(\[].*)?"  # but for its unit
    end_of_name = rf"(\D*?(?=\d)|\w+ |ch)?{key}(m?v\b|(?![^\W_])).*"  # and then no more letters or digits
    for pattern in (whole_name, end_of_name):
        named = [c for c in channels if sheet.is_named(c) and re.fullmatch(pattern, sheet.keys[c])]
        if len(named) > 1:
            meanings = listed(sheet.names[column] for column in named)
            raise sheet.error(f"--channel {quoted(wanted)} may mean {meanings}. Give a whole name.")
        if named:
            return named[0]
    if (column := sheet.find(wanted, "--channel")) not in channels:
        raise sheet.error(f"{quoted(wanted)} is no channel. Give one of {names}.")
    return column
