"""One press cycle, as the sensor gave it."""

import numpy as np
from msgspec import Struct

from crimpwatch_shared.verdict import Reason

SIMULATED_MARK = np.float32(1.2345678e-18)
"""A sample of this value, which is nought to any sensor, says that a stream's crimps are not measured."""
ONSET_SHARE = 0.2
"""Of the peak force. Noise and hum stay well below it."""


class Stroke(Struct, frozen=True, eq=False, gc=False):
    samples: np.ndarray
    """Unfiltered, in the sensor's unit, polarity and offset."""
    rate_hz: float | None = None
    """None for a row of a file, whose time is counted in samples."""
    start: int = 0
    """The index of the first sample in its stream."""
    fault: Reason | None = None
    """What the trigger saw that makes the stroke unfit to judge."""

    @property
    def peak(self) -> int:
        """The index of its highest force in its stream."""
        return self.start + int(self._force().argmax())

    @property
    def onset(self) -> int:
        """The index in its stream at which its force has clearly left the rest."""
        force = self._force()
        return self.start + int((force >= ONSET_SHARE * force.max()).argmax())

    def _force(self) -> np.ndarray:
        return np.abs(self.samples - self.samples[0])
