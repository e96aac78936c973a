"""The `[training]` table, and the hyperparameters that every model has."""

from typing import Literal

from pydantic import Field, PositiveFloat

from evoflock.search.settings import Settings


class TrainingSettings(Settings):
    folds: int = Field(5, ge=2, le=100)
    epochs: int = Field(100, ge=1, le=1_000_000)
    patience: int = Field(10, ge=0)
    goal: float | None = None
    metric: str | None = None
    class_weight: Literal["balanced"] | dict[str, PositiveFloat] | None = None
    threshold: float | None = None
    finalists: int = Field(5, ge=1, le=16)
    ensemble: Literal["all", "networks", "single"] = "single"
    stack: int | None = Field(None, ge=1)
    most_stacked: int | None = Field(None, ge=1)
    cuda_graphs: bool = False


class ArchitectureTrainingSettings(TrainingSettings):
    """With `search = "architecture"`."""

    minimize_size: bool = False


class WeightTrainingSettings(TrainingSettings):
    """With `search = "weights"`."""

    weight_range: float | None = Field(1.0, gt=0)
    """None for ranges that follow each layer's usual random weights."""
    validation_size: float = Field(0.25, gt=0, lt=1)
    fitness_epochs: int = Field(0, ge=0)
    write_back: bool = True
    descent_epochs: int = Field(1000, ge=1)
    descent_tolerance: float = Field(1e-4, ge=0, lt=1)


class Hyper(Settings):
    """One candidate's parameters. A model adds those of its network."""

    optimizer: Literal["adam", "sgd", "adadelta", "lm"] = "adam"
    lr: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    l2: float = Field(0.0, ge=0)
    momentum: float = Field(0.0, ge=0, lt=1)
    rho: float = Field(0.95, gt=0, lt=1)
    batch_size: int = Field(32, ge=0)
    beta2: float = Field(0.999, gt=0, lt=1)
    cosine_epochs: int = Field(0, ge=0)
    averaging: float = Field(0.0, ge=0, lt=1)
    label_smoothing: float = Field(0.0, ge=0, lt=1)
