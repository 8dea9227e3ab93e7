"""Training crimps as the Judge would have met them: each beside its set-up's reference."""

from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.features import FEATURES, compute
from crimpwatch_shared.reference import CHECKED, Crimp, Reference, Timed, prepare
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.teach_in import TEACH_CRIMPS
from crimpwatch_shared.verdict import Reason
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.folds import blocks, is_good

MEASURED = tuple(dict.fromkeys((*CHECKED, *FEATURES)))
LEAST_GOOD = 20
UNLABELLED_GOOD = "ok"

_TEACH_INS_A_SETUP = 200
_OWN_TEACH_IN_SHARE = 0.25
_STORED_REFERENCE_CRIMPS = 500
# As a share of the peak, in the mean over a stroke's width.
_NOISE = 0.001
_NOISE_SAMPLES = 400


@dataclass(frozen=True, eq=False)
class Replay:
    """One entry a crimp, for the labelled crimps that could be judged."""

    measured: tuple[str, ...]
    features: np.ndarray
    references: np.ndarray
    """The features of the reference that each crimp met."""
    strays: np.ndarray
    taught: np.ndarray
    """True for the crimps of the teach-ins."""
    labels: np.ndarray
    good_label: str
    setups: np.ndarray
    runs: np.ndarray
    teach_ins: dict[int, np.ndarray]
    """For each set-up, the features of its teach-in, then of those that later good crimps would have made."""
    noise: np.ndarray
    """Samples of what a sensor's noise does to the features of a curve of peak 1; none for a table."""
    reference: Reference
    """Of the last set-up, for judging without a teach-in."""
    examples: np.ndarray
    notes: tuple[str, ...]

    @property
    def good(self) -> np.ndarray:
        return self.labels == self.good_label

    def other_references(self, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """For each of these crimps, its set-up's own teach-in, or one taken at some other moment."""
        found = np.empty((len(places), self.features.shape[1]))
        for setup in np.unique(self.setups[places]):
            among = self.setups[places] == setup
            other = random.integers(len(self.teach_ins[setup]), size=among.sum())
            found[among] = self.teach_ins[setup][other * (random.random(len(other)) > _OWN_TEACH_IN_SHARE)]
        return found

    def noisy_features(self, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """These crimps' features, as another recording of the same strokes might give them."""
        if not len(self.noise):
            return self.features[places]
        gains = self.references[places, :1] ** [FEATURES[name].gain_power for name in self.measured]
        return self.features[places] + gains * random.choice(self.noise, len(places))


def replay(crimps: Crimps) -> Replay:
    """Teach each set-up on its first good crimps, and let its reference follow the other good ones."""
    good, good_label = is_good(crimps), crimps.good or UNLABELLED_GOOD
    labels = np.full(len(crimps), good_label, object) if crimps.labels is None else crimps.labels
    measured = crimps.columns or MEASURED
    features, references = np.empty((2, len(crimps), len(measured)))
    strays, taught = np.full(len(crimps), np.nan), np.zeros(len(crimps), bool)
    examples: dict[str, np.ndarray] = {}
    teach_ins, left_out = {}, Counter({"have no label": int((labels == "").sum())})

    latest: list[Crimp] = []
    order = np.flatnonzero(labels != "")[np.argsort(crimps.setups[labels != ""], kind="stable")]
    for places in np.split(order, np.flatnonzero(np.diff(crimps.setups[order])) + 1):
        fit = _fit_to_judge(crimps, places, left_out)
        lesson = [crimp for place, crimp in fit.items() if good[place]]
        if len(lesson) < TEACH_CRIMPS:
            left_out[f"are in a set-up with under {TEACH_CRIMPS} good crimps to teach on"] += len(fit)
            continue
        reference, vectors = Reference.of(lesson[:TEACH_CRIMPS]), []
        for place, crimp in fit.items():
            seen = reference.compare(crimp, measured)
            features[place], references[place], strays[place] = seen.features, seen.level_features, seen.stray
            examples.setdefault(labels[place], seen.vector)
            if good[place]:
                vectors.append(seen.vector)
                taught[place] = len(vectors) <= TEACH_CRIMPS
                if not taught[place]:
                    reference.follow(seen)
        levels = _levels(vectors)
        teach_ins[int(crimps.setups[places[0]])] = compute(levels, measured) if reference.curves else levels
        latest = lesson[-_STORED_REFERENCE_CRIMPS:]

    notes = [f"Left out: {count:,} crimps that {why}." for why, count in left_out.items() if count]
    used = ~np.isnan(strays)
    if (count := int(good[used].sum())) < LEAST_GOOD:
        cure = "Add more" if good.any() else "Add some, or name the good class with --good"
        problem = f"too few good crimps to train on: {count} can be used, and {LEAST_GOOD} are needed"
        raise InputError(" ".join([f"{crimps.source}: {problem}. {cure}.", *notes]))
    stored = Reference.of(latest)
    stored.timed = 0  # the press's strokes are timed in other units than a file's rows
    return Replay(
        measured=measured,
        features=features[used],
        references=references[used],
        strays=strays[used],
        taught=taught[used],
        labels=labels[used],
        good_label=good_label,
        setups=crimps.setups[used],
        runs=blocks(crimps)[used],
        teach_ins=teach_ins,
        noise=_noise(latest),
        reference=stored,
        examples=np.array(list(examples.values())[:3]),
        notes=tuple(notes),
    )


def _fit_to_judge(crimps: Crimps, places: np.ndarray, left_out: Counter[str]) -> dict[int, Crimp]:
    fit = {}
    for place in places.tolist():
        crimp = prepare(crimps.rows[place])
        if isinstance(crimp, Reason):
            left_out[f"could not be judged ({crimp.text})"] += 1
        else:
            fit[place] = crimp
    return fit


def _noise(crimps: list[Crimp]) -> np.ndarray:
    random, changes = np.random.default_rng(0), []
    traces = [crimp.trace for crimp in crimps if isinstance(crimp, Timed)]
    for trace in islice(cycle(traces), _NOISE_SAMPLES):
        force = trace.force / trace.force.max()
        size = _NOISE * np.sqrt(trace.width / trace.step)
        clean, noisy = prepare(Stroke(force)), prepare(Stroke(random.normal(force, size)))
        if isinstance(clean, Timed) and isinstance(noisy, Timed):
            pair = compute(np.array([clean.curve(clean.duration), noisy.curve(clean.duration)]), MEASURED)
            changes.append(pair[1] - pair[0])
    return np.array(changes)


def _levels(vectors: list[np.ndarray]) -> np.ndarray:
    """The means of teach-ins of consecutive crimps, spread evenly over the set-up."""
    last = len(vectors) - TEACH_CRIMPS
    starts = np.linspace(0, last, min(last + 1, _TEACH_INS_A_SETUP)).astype(int)
    return np.array([np.mean(vectors[start : start + TEACH_CRIMPS], axis=0) for start in starts])
