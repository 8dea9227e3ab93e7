"""Whether a teach-in's crimps agree. One bad crimp among them would widen every later tolerance."""

from collections.abc import Sequence

import numpy as np

from crimpwatch_shared.reference import Crimp, Reference, as_vectors, checks_of

TEACH_CRIMPS = 5

# Four crimps say little about a spread, so the odd one has to stand far out.
_ODD_SPREADS, _ODD_PRIORS = 8, 5
_ODD_CHECKS = 0.25
_WIDEST_PRIORS = 8


def disagreement(crimps: Sequence[Crimp], reference: Reference) -> str | None:
    """What is wrong with the crimps that taught `reference`, if anything."""
    checks = checks_of(as_vectors(crimps)[0], reference.curves)
    prior = reference.prior[: checks.shape[1]]
    for place, own in enumerate(checks):
        others = np.delete(checks, place, axis=0)
        reach = np.maximum(_ODD_SPREADS * others.std(axis=0, ddof=1), _ODD_PRIORS * prior)
        if (np.abs(own - others.mean(axis=0)) > reach).mean() >= _ODD_CHECKS:
            return f"crimp {place + 1} of {len(checks)} is unlike the others"
    # A table's columns may scatter widely by nature; a press's peak force does not.
    if reference.curves and reference.spread[0] > _WIDEST_PRIORS * prior[0]:
        return f"the crimps' peak forces scatter by {reference.spread[0] / reference.level.max():.0%}"
    return None
