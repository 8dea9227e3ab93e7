"""Reading crimps from files as people save them.

A file becomes a `Sheet` of cells (formats, delimited, grid, layout, numbers, marks, footer), the sheet
becomes a `Part` (roles for curves and tables, timebase and recording for recordings), and the parts are
joined.
"""

from crimpwatch_trainer.reading.formats import SUFFIXES
from crimpwatch_trainer.reading.joining import Reading, read, read_crimps
from crimpwatch_trainer.reading.options import DataOptions, Purpose

__all__ = ["SUFFIXES", "DataOptions", "Purpose", "Reading", "read", "read_crimps"]
