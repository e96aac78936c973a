"""Trade a tree's error against its size, and read the Pareto front."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import evoflock as ef

x, valid_x, y, valid_y = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)


def error_and_size(params):
    tree = DecisionTreeClassifier(**params, random_state=0).fit(x, y)
    return {"error": 1 - tree.score(valid_x, valid_y), "leaves": tree.get_n_leaves()}


space = {"max_depth": ef.Int(1, 10), "ccp_alpha": ef.Float(1e-4, 0.1, log=True)}
direction = {"error": "minimize", "leaves": "minimize"}
run = ef.minimize(error_and_size, space, direction=direction, strategy="nsga2", budget=72)
print(run.front.drop_duplicates(["error", "leaves"])[["error", "leaves", "max_depth", "ccp_alpha"]])
print(f"best: {run.best_score:.4f}")
