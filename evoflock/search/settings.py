"""The base of every table in a spec, and plain messages for what pydantic refuses."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evoflock.search.errors import InputError, suggest

_ELSEWHERE = {
    "budget": "n_trials trials num_trials max_trials num_samples max_evals n_evals n_iter n_calls maxiter maxfev",
    "workers": "n_jobs n_workers num_workers max_concurrent_trials",
    "strategy": "sampler search_alg algo algorithm method optimizer",
    "seed": "random_state random_seed rstate",
    "direction": "mode directions",
    "timeout": "time_budget_s time_limit max_time",
    "population": "population_size popsize pop_size",
    "folds": "cv n_splits n_folds",
}
"""What other tools call our settings."""


class Settings(BaseModel):
    """One table of a spec. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], table: str = "") -> Self:
        """Validate `values`, the spec's table named `table`, or raise one `InputError`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
        key = str(first["loc"][0]) if first["loc"] else ""
        where = ".".join(part for part in (table, key) if part)
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            meant = next((ours for ours, theirs in _ELSEWHERE.items() if key in theirs.split()), key)
            hint = suggest(meant if meant in cls.model_fields else key, cls.model_fields)
            raise InputError(f'There is no setting "{where}". {hint}')
        if first["type"] == "missing":
            raise InputError(f'The setting "{where}" is required.')
        rule = first["msg"].removeprefix("Value error, ")
        rule = rule[0].lower() + rule[1:]
        found = f", but it is {first['input']!r}" if key else ""
        raise InputError(f"{where or 'The spec'}: {rule}{found}.")


_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) *(min|[smhd]) *")


def _to_seconds(value: Any) -> Any:
    if not isinstance(value, str) or re.fullmatch(r"\d+(\.\d+)?", value):
        return value
    text = value.strip().lower()
    if not text or _SPAN.sub("", text):
        raise ValueError('a duration is a number of seconds, or text such as "90s", "15m" or "1h30m"')
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _SPAN.findall(text))


Seconds = Annotated[float, BeforeValidator(_to_seconds), Field(gt=0)]
