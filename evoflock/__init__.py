"""Fast, repeatable hyperparameter and evolutionary search.

Public names are imported on first use, which keeps `evoflock --help` quick.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if sys.platform == "win32":
    _REFUSAL = (
        "evoflock does not run on Windows itself, since it needs Unix process groups and resource limits. "
        "Install and run it in WSL, the Windows Subsystem for Linux: `wsl --install` sets that up."
    )
    # The command line imports this package before any code of its own runs, so it could not catch an exception.
    # An installed script is started by its path, and `python -m evoflock` has "-m" there while it imports.
    _program = sys.argv[0].replace("\\", "/").rpartition("/")[2].lower()
    if _program in ("evoflock", "evoflock.exe") or (_program == "-m" and sys.orig_argv[-len(sys.argv)] == "evoflock"):
        print(f"Error: {_REFUSAL}", file=sys.stderr)
        sys.exit(2)
    raise ImportError(_REFUSAL)

if TYPE_CHECKING:
    from evoflock.api.compare.start import compare as compare
    from evoflock.api.estimator.search_cv import SearchCV as SearchCV
    from evoflock.api.jobs.submit import submit_ray as submit_ray
    from evoflock.api.jobs.submit import submit_slurm as submit_slurm
    from evoflock.api.jobs.submit import submitted as submitted
    from evoflock.api.optimizer import Optimizer as Optimizer
    from evoflock.api.reproduce.start import reproduce as reproduce
    from evoflock.api.results.comparison import Comparison as Comparison
    from evoflock.api.results.export import export_optuna as export_optuna
    from evoflock.api.results.load import load as load
    from evoflock.api.results.load import load_model as load_model
    from evoflock.api.results.mlflow import MLflow as MLflow
    from evoflock.api.results.mlflow import export_mlflow as export_mlflow
    from evoflock.api.results.predict import export_onnx as export_onnx
    from evoflock.api.results.run import Run as Run
    from evoflock.api.run import maximize as maximize
    from evoflock.api.run import minimize as minimize
    from evoflock.api.run import resume as resume
    from evoflock.api.run import run as run
    from evoflock.api.study.study import create_study as create_study
    from evoflock.models.tensors.given import Tensors as Tensors
    from evoflock.objectives.trial import Pruned as Pruned
    from evoflock.objectives.trial import Trial as Trial
    from evoflock.search.errors import InputError as InputError
    from evoflock.search.errors import RunError as RunError
    from evoflock.search.space.bits import Bits as Bits
    from evoflock.search.space.parameters import Choice as Choice
    from evoflock.search.space.parameters import Float as Float
    from evoflock.search.space.parameters import Int as Int
    from evoflock.search.space.permutation import Permutation as Permutation
    from evoflock.search.space.vector import Vector as Vector
    from evoflock.strategies.genetic.ga import GA as GA
    from evoflock.strategies.samplers.auto_sampler import AutoSampler as AutoSampler

_HOMES = {
    "AutoSampler": "strategies.samplers.auto_sampler",
    "Bits": "search.space.bits",
    "Choice": "search.space.parameters",
    "Comparison": "api.results.comparison",
    "Float": "search.space.parameters",
    "GA": "strategies.genetic.ga",
    "InputError": "search.errors",
    "Int": "search.space.parameters",
    "MLflow": "api.results.mlflow",
    "Optimizer": "api.optimizer",
    "Permutation": "search.space.permutation",
    "Pruned": "objectives.trial",
    "Run": "api.results.run",
    "RunError": "search.errors",
    "SearchCV": "api.estimator.search_cv",
    "Tensors": "models.tensors.given",
    "Trial": "objectives.trial",
    "Vector": "search.space.vector",
    "compare": "api.compare.start",
    "create_study": "api.study.study",
    "export_mlflow": "api.results.mlflow",
    "export_onnx": "api.results.predict",
    "export_optuna": "api.results.export",
    "load": "api.results.load",
    "load_model": "api.results.load",
    "maximize": "api.run",
    "minimize": "api.run",
    "reproduce": "api.reproduce.start",
    "resume": "api.run",
    "run": "api.run",
    "submit_ray": "api.jobs.submit",
    "submit_slurm": "api.jobs.submit",
    "submitted": "api.jobs.submit",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("evoflock")
    if name not in _HOMES:
        raise AttributeError(f"module 'evoflock' has no attribute {name!r}")
    return getattr(import_module(f"evoflock.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
