"""A reject in words that an operator can act on."""

from collections.abc import Sequence

import numpy as np

from crimpwatch_shared.features import FEATURES, ZONES
from crimpwatch_shared.reference import CHECKED, Comparison
from crimpwatch_shared.verdict import Reason

_MOST_GAPS = 2
_SHAPE = "the curve's shape is unlike the reference; check the terminal, the strip length and the wire's seat"


def of_gaps(seen: Comparison, names: Sequence[str] | None, curves: bool, limit: float) -> list[Reason]:
    """The check that strays most, and the next if it too is past `limit`."""
    first, *others = np.argsort(-seen.strays)[:_MOST_GAPS].tolist()
    places = [first, *(place for place in others if seen.strays[place] > limit)]
    return [_of_gap(seen, place, names, curves) for place in places]


def _of_gap(seen: Comparison, place: int, names: Sequence[str] | None, curves: bool) -> Reason:
    if curves and place == len(CHECKED):
        return Reason("shape", _SHAPE)
    name = CHECKED[place] if curves else names[place] if names else f"column {place + 1}"
    title = FEATURES[name].title if curves else name
    gap, level = seen.gaps.item(place), abs(seen.level_features.item(place))
    side = "above" if gap > 0 else "below"
    if abs(gap) >= 100 * level:  # a level near zero gives no useful percentage
        return Reason(side, f"{title} {abs(gap):.3g} {side} reference", name)
    percent = round(100 * abs(gap) / level, 1)
    return Reason(side, f"{title} {percent}% {side} reference", name, percent)


def of_defect(defect: str) -> Reason:
    return Reason("like_defect", f"resembles the crimps labelled {defect}; inspect the part for that")


def of_nothing_known() -> Reason:
    return Reason("shape", "unlike the reference, and like no known defect; inspect the part and label it")


def of_refusal(cause: str) -> Reason:
    return Reason("teach_refused", f"teach-in refused: {cause}; check the parts and teach again")


def of_misfit(titles: Sequence[str]) -> Reason:
    return Reason(
        "model_misfit",
        f"the crimps do not fit the model ({', '.join(titles[:3])} unlike its training); "
        "teach again on good crimps, or use a model of this wire and terminal",
    )


def worst_zone(seen: Comparison) -> str:
    """Of a curve."""
    return list(ZONES)[int(seen.strays[1 : len(CHECKED)].argmax())]
