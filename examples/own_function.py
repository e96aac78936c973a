"""Tune your own training function, with a conditional parameter, pruning and an extra metric."""

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split

import evoflock as ef

images, digits = load_digits(return_X_y=True)
x, valid_x, y, valid_y = train_test_split(images / 16, digits, random_state=0)


def accuracy(params, trial):
    model = SGDClassifier(**params, random_state=trial.seed)
    for epoch in range(1, 11):
        model.partial_fit(x, y, classes=range(10))
        trial.report(epoch, score := model.score(valid_x, valid_y))
    return {"score": score, "weights_used": int((model.coef_ != 0).sum())}


space = {
    "alpha": ef.Float(1e-6, 1e-1, log=True),
    "penalty": ef.Choice(["l2", "elasticnet"]),
    "l1_ratio": ef.Float(0, 1, when={"penalty": "elasticnet"}),
}
run = ef.maximize(accuracy, space, budget=16, strategy={"population": 4})
print(run.best_params)
print(f"best: {run.best_score:.4f}")
