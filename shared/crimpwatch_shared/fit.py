"""Whether crimps are of the job that a model was trained on."""

import numpy as np

from crimpwatch_shared import reasons
from crimpwatch_shared.features import FEATURES
from crimpwatch_shared.model import Model, Opinion
from crimpwatch_shared.model_format import Contents
from crimpwatch_shared.verdict import UNKNOWN, Reason

_OTHER_GAIN = 1.4


def misfit(contents: Contents, features: np.ndarray) -> Reason | None:
    """Why these features are unlike those of training at any gain, if more than a few are."""
    return _reason(contents, contents.scaling.misfits(features, curves=contents.signal is not None))


class Probation:
    """With no teach-in, only a crimp that passes shows that these are the model's crimps at all.

    Until then a reject may rather be a crimp of another job, or from a sensor of another gain.
    """

    def __init__(self, model: Model) -> None:
        self._contents = model.contents
        self._doubt: Reason | None = None

    def doubt(self, features: np.ndarray, opinion: Opinion, defect: str) -> Reason | None:
        """Why this reject cannot be judged. Once there is a reason, it holds for the later ones too."""
        if self._doubt is None and defect == UNKNOWN:
            self._doubt = misfit(self._contents, features)
        if self._doubt is None and not self._has_seen(opinion, defect):
            self._doubt = self._off_scale(features)
        return self._doubt

    def _has_seen(self, opinion: Opinion, defect: str) -> bool:
        """Whether training held this defect, and about as gross as here."""
        classes = self._contents.classes
        return defect in classes and self._contents.kinds.spans(classes.index(defect), opinion.gaps)

    def _off_scale(self, features: np.ndarray) -> Reason | None:
        """Whether most of the features that tell the gain are far larger or smaller than in training."""
        scaling = self._contents.scaling
        far = scaling.steady[np.abs(np.log(scaling.gains(features)[scaling.steady])) > np.log(_OTHER_GAIN)]
        return _reason(self._contents, far) if 2 * len(far) > len(scaling.steady) else None


def _reason(contents: Contents, places: np.ndarray) -> Reason | None:
    names = [contents.measured[place] for place in places]
    titles = names if contents.signal is None else [FEATURES[name].title for name in names]
    return reasons.of_misfit(titles) if titles else None
