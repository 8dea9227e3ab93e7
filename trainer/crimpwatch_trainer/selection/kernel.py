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

from crimpwatch_trainer.selection.lanes import (
    LANES,
    gather,
    load,
    load_one,
    reinterpret,
    repeat,
    store,
    where,
)

NEIGHBOURS = 5
MAX_CLASSES = 256
TILE = 8  # known rows whose distances are summed at a time
SHORTLIST_PARTS = 6  # a shortlist is the five nearest from each of this many parts of the nearby rows
RANK_MASK = 0xFFF  # a rank is a tag with a row's rough place in its upper bits, and its class below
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
def _insert_quickly(five: Any, distance: Any, tag: Any, tag_mask: Any) -> Any:
    """Half the work of `_insert`, but the lower tag wins a tie, so tags must rise with the rows."""
    a, b, c, d, e = five
    key = (distance & (repeat(-1) - tag_mask)) | tag
    return min(key, a), max(a, min(key, b)), max(b, min(key, c)), max(c, min(key, d)), max(d, min(key, e))


@njit
def _vote(five: Any, tag_mask: Any) -> Any:
    """The commonest tag. Each vote lowers a tag's rank by more than tags can differ."""
    best = repeat(FAR)
    for key in five:
        tag = rank = key & tag_mask
        for other in five:
            rank = where((other & tag_mask) == tag, rank - repeat(MAX_CLASSES), rank)
        best = min(rank, best)
    return best & tag_mask


@njit(inline="always")
def _add_squares(sums: Any, value: Any, values: Any, at: int) -> Any:
    a, b = value - load_one(values, at), value - load_one(values, at + 1)
    c, d = value - load_one(values, at + 2), value - load_one(values, at + 3)
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d


@njit(inline="always")
def _nearest(
    asked: Any, known: Any, block: int, columns: Any, insert: Any, tags: Any, mask: int, part: int, parts: int
) -> Any:
    """The five nearest known rows of a block of asked rows, one in each lane, among one part's tiles."""
    asked_blocks, known_blocks, known_groups = asked.blocks, known.blocks, known.groups
    size = asked_blocks.shape[1] * LANES
    group, tag_mask, far = load(asked.groups, block * LANES), repeat(mask), repeat(FAR)
    five = _nobody()
    for row in range(part * TILE, known.count, parts * TILE):
        tile = row // LANES * size + row % LANES
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(0.0)
        for column in columns:
            value = load(asked_blocks, block * size + column * LANES)
            at = tile + column * LANES
            s0, s1, s2, s3 = _add_squares((s0, s1, s2, s3), value, known_blocks, at)
            s4, s5, s6, s7 = _add_squares((s4, s5, s6, s7), value, known_blocks, at + 4)
        for other, distance in enumerate((s0, s1, s2, s3, s4, s5, s6, s7), row):
            usable = where(group == load_one(known_groups, other), far, reinterpret(distance))
            five = insert(five, usable, load_one(tags, other), tag_mask)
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
    asked: Any, known: Any, subsets: Any, first: int, parts: int, errors: Any, worker: int, workers: int
) -> None:
    """Set `errors[s, b]` to the weight of the rows in block `first + b` that subset `s` gets wrong.

    Neighbours are sought in one of `parts` parts of the known rows.
    """
    room = np.empty(subsets.shape[1], np.int64)
    lost = np.empty(LANES, np.float32)
    columns, listed = room, -1
    for job in range(worker, errors.size, workers):
        subset, offset = job // errors.shape[1], job % errors.shape[1]
        if subset != listed:
            columns, listed = _list_columns(subsets[subset], room), subset
        block = first + offset
        five = _nearest(asked, known, block, columns, _insert, known.classes, known.class_mask, 0, parts)
        right = _vote(five, repeat(known.class_mask)) == load(asked.classes, block * LANES)
        store(lost, 0, where(right, repeat(0.0), load(asked.weights, block * LANES)))
        total = 0.0
        for weight in lost:
            total += float(weight)
        errors[subset, offset] = total


@njit(nogil=True, cache=True)
def list_nearby(asked: Any, known: Any, subset: Any, nearby: Any, worker: int, workers: int) -> None:
    """Set `nearby[block, part, :, lane]` to the keys, tagged by row, of the five nearest in each part."""
    columns = _list_columns(subset, np.empty(len(subset), np.int64))
    blocks, parts = nearby.shape[:2]
    numbers, mask = known.numbers, known.row_mask
    for block in range(worker, blocks, workers):
        for part in range(parts):
            five = _nearest(asked, known, block, columns, _insert_quickly, numbers, mask, part, parts)
            for place, key in enumerate(five, (block * parts + part) * NEIGHBOURS):
                store(nearby, place * LANES, key)


@njit(inline="always")
def _shortlist(asked: Any, known: Any, block: int, nearby: Any, changed: Any, signs: Any, keys: Any) -> None:
    """Bring a block's nearby rows up to date with the `changed` features, and keep the nearest."""
    asked_columns, known_columns, mask = asked.columns, known.columns, repeat(known.row_mask)
    entries = nearby.shape[1] * NEIGHBOURS
    for part in range(SHORTLIST_PARTS):
        five = _nobody()
        for entry in range(part, entries, SHORTLIST_PARTS):
            key = load(nearby, (block * entries + entry) * LANES)
            others = key & mask
            distance = reinterpret(key - others)
            for column in changed:
                value = load(asked_columns, column * asked_columns.shape[1] + block * LANES)
                step = value - gather(known_columns, column * known_columns.shape[1], others)
                distance = distance - load_one(signs, column) * step * step
            five = _insert_quickly(five, max(reinterpret(distance), repeat(0)), others, mask)
        for place, key in enumerate(five):
            store(keys, (place * SHORTLIST_PARTS + part) * LANES, key)


@njit(nogil=True, cache=True)
def estimate_flips(
    asked: Any, known: Any, subset: Any, anchor: Any, nearby: Any, errors: Any, worker: int, workers: int
) -> None:
    """Add to `errors[b, f]` the weight that block `b` gets wrong once feature `f` of `subset` is flipped.

    A few features more or less seldom bring in a neighbour from afar, so this looks only at the rows
    that were `nearby` under the similar subset `anchor`. Here the lanes run across features. Past
    the last feature the rows hold zeros, so those lanes give the errors of `subset` itself.
    """
    width = errors.shape[1]
    changed, signs = np.empty(width, np.int64), np.empty(width, np.float32)
    changes = 0
    for column in range(width):
        inside = column < len(subset)
        signs[column] = -1 if inside and subset[column] else 1
        changed[changes] = column
        changes += inside and subset[column] != anchor[column]
    keys = np.empty(SHORTLIST_PARTS * NEIGHBOURS * LANES, np.int32)
    asked_rows, asked_classes, weights = asked.rows, asked.classes, asked.weights
    known_rows, classes, row_mask = known.rows, known.classes, known.row_mask
    ranks, class_mask = known.ranks, repeat(known.class_mask)

    for block in range(worker, len(errors), workers):
        _shortlist(asked, known, block, nearby, changed[:changes], signs, keys)
        for lane in range(min(LANES, asked.count - block * LANES)):
            row = block * LANES + lane
            # A row amid its own class stays right whichever feature is flipped, and most rows are.
            strangers = 0
            for entry in range(lane, 2 * SHORTLIST_PARTS * LANES, LANES):
                strangers += classes[keys[entry] & row_mask] != asked_classes[row]
            if not strangers:
                continue
            for column in range(0, width, LANES):
                value, sign = load(asked_rows, row * width + column), load(signs, column)
                five = _nobody()
                for entry in range(lane, len(keys), LANES):
                    other = keys[entry] & row_mask
                    distance = reinterpret(repeat(keys[entry] - other))
                    step = value - load(known_rows, other * width + column)
                    flipped = max(reinterpret(distance + sign * step * step), repeat(0))
                    five = _insert_quickly(five, flipped, load_one(ranks, other), repeat(RANK_MASK))
                right = _vote(five, class_mask) == load_one(asked_classes, row)
                at = block * width + column
                store(errors, at, load(errors, at) + where(right, repeat(0.0), load_one(weights, row)))
