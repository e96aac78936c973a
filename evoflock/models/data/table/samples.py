"""Real tables that need no download."""

from importlib.resources import as_file, files
from typing import NamedTuple

import pandas as pd

from evoflock.search.errors import InputError, suggest


class Sample(NamedTuple):
    target: str
    credit: str


SAMPLES = {
    "breast_cancer": Sample("diagnosis", "Wolberg, Street and Mangasarian 1995, as shipped by scikit-learn"),
    "wine": Sample("cultivar", "Forina and others, as shipped by scikit-learn"),
    "digits": Sample("digit", "Alpaydin and Kaynak 1998, as shipped by scikit-learn"),
    "diabetes": Sample("progression", "Efron, Hastie, Johnstone and Tibshirani 2004, as shipped by scikit-learn"),
    "blood_storage": Sample("OrganConfined", "Cata and others 2011, from the R package medicaldata"),
}


def load_sample(name: str) -> pd.DataFrame:
    if name not in SAMPLES:
        raise InputError(f'There is no sample "{name}". {suggest(name, SAMPLES)}')
    if name == "blood_storage":
        with as_file(files(__package__) / "shipped" / "blood_storage.csv") as path:
            return pd.read_csv(path)
    from sklearn import datasets

    if name == "diabetes":
        bunch = datasets.load_diabetes(as_frame=True, scaled=False)
        return bunch.data.assign(progression=bunch.target)
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.data.assign(**{SAMPLES[name].target: bunch.target_names[bunch.target]})
