"""Why a stroke cannot be judged, and the checks that tell a sensor's limit from a crimp's shape."""

import numpy as np

from crimpwatch_shared.verdict import Reason

LARGEST = 1e30
"""Past this a sample is as good as infinite: its features would overflow the model's float32."""

NON_FINITE = Reason("non_finite", "some samples are not numbers; check the sensor and its converter")
CLIPPED = Reason("clipped", "the top of the stroke is clipped; lower the gain or widen the input range")
CUT_OFF = Reason("cut_off", "the stroke is cut off: its start or its end is missing")
FLAT = Reason("flat", "the signal shows no force; check the sensor and its cable")
TOO_SHORT = Reason("too_short", "the stroke has too few samples; raise the sample rate")
TOO_LONG = Reason("too_long", "the signal did not come back to rest; check the press and the sensor's cable")
GAP = Reason("gap", "samples were lost")
NOISY = Reason("noisy", "noise or hum would hide an empty stroke; check the sensor's cable and its shield")


def ends_at_rest(force: np.ndarray, height: float) -> bool:
    """Whether the stroke is whole. Droop leaves its end below its start, but then the start is level."""
    first, last = force.item(0), force.item(-1)
    if abs(first - last) <= 0.2 * height:
        return True
    return 0 < first - last < 0.4 * height and float(np.ptp(force[: len(force) // 12])) < 0.04 * height


def of_shape(force: np.ndarray, height: float, width: float) -> Reason | None:
    """A signal that jumps by half its height has dropped out: no press is that quick."""
    jumps = np.abs(force[1:] - force[:-1])
    return CUT_OFF if width >= 16 and jumps.item(jumps.argmax()) > 0.5 * height else None


def of_top(
    samples: np.ndarray, extreme: float, force: np.ndarray, height: float, noise: float
) -> Reason | None:
    """Whether the top is clipped. `extreme` is the raw sample at the peak, and `noise` that of `force`.

    A round top widens steadily on the way down: at five times the depth a parabola is more than twice
    as wide. A clipped top is nearly as wide at once. Depth is counted in the converter's steps or in
    the noise, so that neither is taken for a flat top.
    """
    crown = np.count_nonzero(force > 0.95 * height)
    at_limit = np.count_nonzero(samples == extreme)
    if (
        at_limit >= 4
        and (at_limit - 1) / len(samples) > 0.14 * crown / len(force)
        and at_limit > 0.72 * np.count_nonzero(np.abs(samples - extreme) < 4.5 * _resolution(samples))
    ):
        return CLIPPED

    # An amplifier that saturates ahead of the converter leaves noise on the flat.
    top = force[force > 0.994 * height]
    if len(top) > max(7, 0.5 * crown):
        noise = max(noise, 0.0004 * height, _resolution(samples) / 2)
        depth = np.median(top) - force
        if np.count_nonzero(depth < 2.5 * noise) > 0.8 * np.count_nonzero(depth < 12.5 * noise):
            return CLIPPED
    return None


def _resolution(samples: np.ndarray) -> float:
    """The smallest difference between two samples: one step of the converter, or less than the noise."""
    steps = np.diff(np.sort(samples))
    steps = steps[steps > 0]
    return float(steps.min()) if len(steps) else 0.0
