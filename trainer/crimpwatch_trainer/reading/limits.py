"""How much is read. Past these, a file is refused before it can fill the memory."""

from crimpwatch_shared.errors import InputError

MOST = {"bytes": 2_000_000_000, "cells": 250_000_000, "columns": 200_000, "files": 500_000}


def check(source: object, **counts: int) -> None:
    for noun, count in counts.items():
        if count > MOST[noun]:
            raise InputError(f"{source}: past the limit of {MOST[noun]:,} {noun}. Use a part of the data.")
