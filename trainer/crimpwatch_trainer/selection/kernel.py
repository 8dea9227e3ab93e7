"""The 5-nearest-neighbour kernels, in which nearly all of a search's time is spent.

A neighbour is one int32, its key: the bits of its squared float32 distance, with the lowest few
replaced by a tag (its class, or its row). The five least keys stay in registers, without a branch.
Of rows at one distance the earlier wins, and of classes with equal votes the lower.

Each kernel does every `workers`-th job from `worker` on, releases the GIL, and writes each job's
result to a place of its own, so that no result depends on the number of threads.
"""

from typing import Any

import numpy as np
from numba import njit

from crimpwatch_trainer.selection.lanes import LANES, load, load_one, reinterpret, repeat, store, where

NEIGHBOURS = 5
MAX_CLASSES = 256
TILE = 4  # known rows whose distances are summed at a time
PARTS = 8  # a shortlist is the five nearest from each of this many parts of the known rows
FAR = 0x7F000000  # the key of no neighbour: beyond any distance, and still a finite float


@njit(inline="always")
def _nobody() -> Any:
    far = repeat(FAR)
    return far, far, far, far, far


@njit
def _insert(five: Any, distance: Any, tag: Any, tag_mask: Any) -> Any:
    a, b, c, d, e = five
    # With all tag bits set, a newcomer loses every tie whatever the tags are.
    bar = distance | tag_mask
    key = bar - (tag_mask - tag)
    return (
        where(bar < a, key, a),
        where(bar < a, a, where(bar < b, key, b)),
        where(bar < b, b, where(bar < c, key, c)),
        where(bar < c, c, where(bar < d, key, d)),
        where(bar < d, d, where(bar < e, key, e)),
    )


@njit
def _vote(five: Any, tag_mask: Any) -> Any:
    """The commonest tag. Each vote lowers a tag's rank by more than tags can differ."""
    best = repeat(FAR)
    for key in five:
        tag = rank = key & tag_mask
        for other in five:
            rank = where((other & tag_mask) == tag, rank - repeat(MAX_CLASSES), rank)
        best = where(rank < best, rank, best)
    return best & tag_mask


@njit
def _nearest(
    asked: Any, known: Any, block: int, columns: Any, tags: Any, mask: int, part: int, parts: int
) -> Any:
    """The five nearest known rows of a block of asked rows, one in each lane, among one part's tiles."""
    asked_blocks, known_blocks, known_groups = asked.blocks, known.blocks, known.groups
    size = asked_blocks.shape[1] * LANES
    group, tag_mask, far = load(asked.groups, block * LANES), repeat(mask), repeat(FAR)
    five = _nobody()
    for row in range(part * TILE, known.count, parts * TILE):
        tile = row // LANES * size + row % LANES
        s0 = s1 = s2 = s3 = repeat(0.0)
        for column in columns:
            value = load(asked_blocks, block * size + column * LANES)
            at = tile + column * LANES
            d0 = value - load_one(known_blocks, at)
            d1 = value - load_one(known_blocks, at + 1)
            d2 = value - load_one(known_blocks, at + 2)
            d3 = value - load_one(known_blocks, at + 3)
            s0, s1, s2, s3 = s0 + d0 * d0, s1 + d1 * d1, s2 + d2 * d2, s3 + d3 * d3
        for other, distance in ((row, s0), (row + 1, s1), (row + 2, s2), (row + 3, s3)):
            usable = where(group == load_one(known_groups, other), far, reinterpret(distance))
            five = _insert(five, usable, load_one(tags, other), tag_mask)
    return five


@njit(inline="always")
def _list_columns(subset: Any, room: Any) -> Any:
    count = 0
    for column in range(len(subset)):
        room[count] = column
        count += subset[column]
    return room[:count]


@njit(nogil=True, cache=True)
def count_errors(
    asked: Any, known: Any, class_mask: int, subsets: Any, first: int, errors: Any, worker: int, workers: int
) -> None:
    """Set `errors[s, b]` to the weight of the rows in block `first + b` that subset `s` gets wrong."""
    room = np.empty(subsets.shape[1], np.int64)
    lost = np.empty(LANES, np.float32)
    columns, listed = room, -1
    for job in range(worker, errors.size, workers):
        subset, offset = job // errors.shape[1], job % errors.shape[1]
        if subset != listed:
            columns, listed = _list_columns(subsets[subset], room), subset
        block = first + offset
        five = _nearest(asked, known, block, columns, known.classes, class_mask, 0, 1)
        right = _vote(five, repeat(class_mask)) == load(asked.classes, block * LANES)
        store(lost, 0, where(right, repeat(0.0), load(asked.weights, block * LANES)))
        total = 0.0
        for weight in lost:
            total += weight
        errors[subset, offset] = total


@njit(nogil=True, cache=True)
def estimate_flips(
    asked: Any, known: Any, class_mask: int, subset: Any, errors: Any, worker: int, workers: int
) -> None:
    """Add to `errors[b, f]` the weight that block `b` gets wrong once feature `f` is flipped.

    One feature more or less seldom brings in a neighbour from afar, so only a shortlist of rows
    near under `subset` is looked at. Here the lanes run across features.
    """
    width = errors.shape[1]
    columns = _list_columns(subset, np.empty(len(subset), np.int64))
    signs = np.empty(width, np.float32)
    for column in range(width):
        signs[column] = -1 if column < len(subset) and subset[column] else 1
    row_mask = 1
    while row_mask < len(known.numbers):
        row_mask = 2 * row_mask + 1
    shortlist = np.empty(PARTS * NEIGHBOURS * LANES, np.int32)
    asked_rows, known_rows, classes, tag_mask = asked.rows, known.rows, known.classes, repeat(class_mask)

    for block in range(worker, len(errors), workers):
        end = 0
        for part in range(PARTS):
            for key in _nearest(asked, known, block, columns, known.numbers, row_mask, part, PARTS):
                store(shortlist, end, key)
                end += LANES
        for lane in range(min(LANES, asked.count - block * LANES)):
            row = block * LANES + lane
            for column in range(0, width, LANES):
                value, sign = load(asked_rows, row * width + column), load(signs, column)
                five = _nobody()
                for entry in range(lane, end, LANES):
                    other = shortlist[entry] & row_mask
                    # Rounded up, so that taking a feature's share off leaves nothing negative.
                    distance = reinterpret(load_one(shortlist, entry) | repeat(row_mask))
                    step = value - load(known_rows, other * width + column)
                    flipped = reinterpret(distance + sign * step * step)
                    five = _insert(five, flipped, load_one(classes, other), tag_mask)
                right = _vote(five, tag_mask) == load_one(asked.classes, row)
                at = block * width + column
                store(errors, at, load(errors, at) + where(right, repeat(0.0), load_one(asked.weights, row)))
