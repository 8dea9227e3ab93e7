"""The forest paper's comparison, on real crimps with whole runs held out."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import confusion_matrix
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import figures
from crimpwatch_trainer.evaluation.folds import deal
from crimpwatch_trainer.evaluation.scoring import find_teach_ins
from crimpwatch_trainer.forest import WeightedForest
from crimpwatch_trainer.reading import DataOptions, read_crimps
from crimpwatch_trainer.training.setups import is_good

FOLDS = 5
OPTIONS = DataOptions(label="label", table=True, setup="setup", group="run", ignore=("crimp_id", "monitor"))


def classifiers(trees, seed):
    network = MLPClassifier((20,), activation="logistic", solver="lbfgs", max_iter=300, random_state=seed)
    return {
        "weighted forest": WeightedForest(trees, random_state=seed),
        "weighted forest, class-balanced votes": WeightedForest(
            trees, vote_weight="balanced", random_state=seed
        ),
        "plain forest": RandomForestClassifier(trees, random_state=seed),
        "sigmoid network": make_pipeline(StandardScaler(), network),
        "RBF SVM": make_pipeline(StandardScaler(), SVC()),
    }


def held_out_counts(crimps, seed, trees):
    """For each kind of feature and each classifier: passed good, false rejects, escapes, caught."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    teach, bad = find_teach_ins(crimps)[0], ~is_good(crimps)
    relative = crimps.rows.copy()
    for setup in np.unique(crimps.setups):
        relative[crimps.setups == setup] -= crimps.rows[teach & (crimps.setups == setup)].mean(axis=0)
    scored = np.flatnonzero(~teach)
    counts = {}
    for part in deal(crimps.labels[scored], crimps.groups[scored], FOLDS, seed):
        unseen = np.isin(np.arange(len(crimps)), scored[part])
        for kind, X in {"as measured": crimps.rows, "less the teach-in": relative}.items():
            for name, classifier in classifiers(trees, seed).items():
                rejected = classifier.fit(X[~unseen], bad[~unseen]).predict(X[unseen])
                cells = confusion_matrix(bad[unseen], rejected, labels=[False, True]).ravel()
                counts[kind, name] = counts.get((kind, name), 0) + cells
    return counts


def row(by_seed):
    passed, false_rejects, escapes, caught = by_seed.mean(axis=0)
    mistakes = by_seed[:, 1] + by_seed[:, 2]
    shares = (
        (passed + caught) / (passed + false_rejects + escapes + caught),
        caught / (caught + false_rejects),
        caught / (caught + escapes),
        passed / (passed + false_rejects),
        2 * caught / (2 * caught + false_rejects + escapes),
    )
    spread = f"{mistakes.min()} to {mistakes.max()}"
    return [f"{escapes:.0f}", f"{false_rejects:.0f}", spread, *(f"{share:.3f}" for share in shares)]


def main(quick: bool) -> str:
    trees, seeds = (20, 1) if quick else (400, 3)

    wires = [read_crimps([path], OPTIONS) for path in sorted((figures.DATA / "hofmann").glob("*.csv"))]
    results = Parallel(1 if quick else -1)(
        delayed(held_out_counts)(wire, seed, trees) for seed in range(seeds) for wire in wires
    )
    counts = {
        key: np.array([result[key] for result in results]).reshape(seeds, len(wires), 4).sum(axis=1)
        for key in results[0]
    }
    good, bad = next(iter(counts.values()))[0].reshape(2, 2).sum(axis=1)
    header = ["features", "classifier", f"escapes of {bad:,}", f"false rejects of {good:,}"]
    header += ["mistakes by seed", "accuracy", "precision", "sensitivity", "specificity", "F1"]
    return figures.table(header, [[*key, *row(by_seed)] for key, by_seed in counts.items()]) + (
        f"\n\nGood against bad on Hofmann et al.'s two wires (35 features). Whole runs are held out in "
        f"{FOLDS} folds a wire, and the figures are means of {seeds} dealings. These are bare classifiers at "
        "their natural threshold: no selection, no Judge and no tuning. "
        f"The forests have {trees} trees, the plain one being scikit-learn's; the network has 20 units; "
        "it and the SVM get standardised features. `python -m benchmarks.classifiers`"
    )


if __name__ == "__main__":
    figures.publish(main)
