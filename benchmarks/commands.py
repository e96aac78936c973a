"""What surrounds a search: start-up, reading data, `resume` and `predict`, each at two sizes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import evoflock as ef
from benchmarks.harness import Row, alone, command_seconds, seconds, table

FEATURES = 20
SPACE = {f"x{at}": ef.Float(-5, 5) for at in range(5)}


def quickest(function, *args, **keywords):
    return min(seconds(function, *args, **keywords) for _ in range(3))


def help_seconds(program):
    return quickest(subprocess.run, [Path(sys.executable).with_name(program), "--help"], capture_output=True)


def read(path):
    from evoflock.models.data.read.reader import read_table

    return quickest(read_table, path)


def pandas_read(path, engine):
    return quickest(pd.read_csv, path, engine=engine)


def bowl(params):
    return sum(value**2 for value in params.values())


def resume(trials):
    """Open a finished run and add ten trials, which also rewrites its trials.csv and its report."""
    with tempfile.TemporaryDirectory() as folder:
        ef.minimize(bowl, SPACE, strategy="random", budget=trials, workers=1, out=folder, quiet=True)
        return seconds(ef.resume, folder, objective=bowl, budget=trials + 10, quiet=True)


def optuna_resume(trials):
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    def more(count):
        storage, sampler = JournalStorage(JournalFileBackend(f"{folder}/log")), optuna.samplers.RandomSampler(0)
        study = optuna.create_study(storage=storage, sampler=sampler, study_name="bowl", load_if_exists=True)
        study.optimize(lambda trial: bowl({name: trial.suggest_float(name, -5, 5) for name in SPACE}), n_trials=count)
        study.trials_dataframe().to_csv(f"{folder}/trials.csv")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        more(trials)
        return seconds(more, 10)


def train(folder):
    frame, space = table(1000, FEATURES), {"depth": 2, "width": 64, "activation": "relu", "batch_norm": True}
    return ef.run(model="bn-mlp", data=frame, target="y", space=space, budget=1, workers=1, out=folder, quiet=True).path


def predict(folder, rows):
    return quickest(ef.load(folder).model.predict_proba, table(rows, FEATURES, seed=1))


def plain_predict(rows):
    """Five networks of that shape, each behind scikit-learn's imputing, whitening and ranks."""
    import torch
    from sklearn.decomposition import PCA
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import QuantileTransformer

    from benchmarks.peers.torch_loop import network

    seen, new = (table(count, FEATURES).drop(columns="y") for count in (1000, rows))
    encoder = make_pipeline(SimpleImputer(), make_union(PCA(whiten=True), QuantileTransformer(n_quantiles=65))).fit(
        seen
    )
    models = [network(2 * FEATURES, (64, 64)).eval() for _ in range(5)]
    with torch.inference_mode():
        return quickest(lambda: sum(model(torch.tensor(encoder.transform(new)).float()).sigmoid() for model in models))


def rows():
    yield Row("`--help`", "s", alone(help_seconds, "evoflock"), {"Optuna's": alone(help_seconds, "optuna")})
    with tempfile.TemporaryDirectory() as folder:
        run, path = alone(train, Path(folder, "run")).value, Path(folder, "data.csv")
        for count in (10_000, 100_000):
            table(count, FEATURES).round(4).to_csv(path, index=False)
            peers = {f"pandas, {engine} engine": alone(pandas_read, path, engine) for engine in ("c", "pyarrow")}
            yield Row(f"Read a CSV file of {count:,} rows", "s", alone(read, path), peers)
            whole = alone(command_seconds, "predict", run, path, "--out", Path(folder, "out.csv")).value
            peers = {"scikit-learn with torch.nn": alone(plain_predict, count)}
            yield Row(f"Predict {count:,} rows", "s", alone(predict, run, count), peers, f"CLI {whole:.1f} s")
        demo = alone(command_seconds, "run", "--set", "data.sample=digits", "--out", Path(folder, "demo"), cores=2)
        yield Row("The search of `make demo`", "s", demo)
    for trials in (1000, 10_000):
        peers = {"Optuna's journal": alone(optuna_resume, trials)}
        yield Row(f"Resume a run of {trials:,} trials", "s", alone(resume, trials), peers)
