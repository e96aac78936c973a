"""The arctan paper's grouping of training patients, reconstructed.

The paper groups patients by Euclidean distance and cosine, so that an exception can be told from its group.
Here k-means forms the groups on each patient's position and direction together. A patient whose outcome
differs from the commonest in the group is an exception, and counts double in training.
"""

import numpy as np

from evoflock.models.data.splitting import strata
from evoflock.models.task import PredictionTask
from evoflock.search.space.base import Array

EXCEPTION_WEIGHT = 2.0


def exception_weights(inputs: Array, task: PredictionTask, truth: Array, groups: int) -> Array:
    from sklearn.cluster import KMeans

    lengths = np.linalg.norm(inputs, axis=1, keepdims=True).clip(1e-9)
    points = np.c_[inputs / lengths.mean(), inputs / lengths]
    group = KMeans(min(groups, len(inputs)), n_init=3, random_state=0).fit_predict(points)
    outcome = truth[:, 0] > np.median(truth[:, 0]) if task.kind == "regression" else strata(task, truth)
    counts = np.zeros((groups, int(outcome.max()) + 1))
    np.add.at(counts, (group, outcome.astype(int)), 1)
    weights = np.where(outcome == counts.argmax(axis=1)[group], 1.0, EXCEPTION_WEIGHT)
    return np.asarray(weights / weights.mean())
