"""Chooses features with `ef.Bits`, under a constraint on their number, and tests the choice on rows it never saw."""

from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score, train_test_split

import evoflock as ef

MOST_FEATURES = 6
table, outcome = load_breast_cancer(return_X_y=True, as_frame=True)
x, x_test, y, y_test = train_test_split(table.to_numpy(), outcome, stratify=outcome, random_state=0)


def validate(chosen):
    scores = cross_val_score(LinearDiscriminantAnalysis(), x[:, chosen], y, cv=3, scoring="roc_auc")
    return {"score": scores.mean(), "constraints": [chosen.sum() - MOST_FEATURES]}


if __name__ == "__main__":
    chosen = ef.maximize(validate, ef.Bits(x.shape[1]), budget=100).best_params
    print("Chosen:", ", ".join(table.columns[chosen]))
    accuracy = LinearDiscriminantAnalysis().fit(x[:, chosen], y).score(x_test[:, chosen], y_test)
    print(f"Test accuracy of the best: {accuracy:.4f}")
