"""The base of every table in a spec, and plain messages for what pydantic refuses."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evoflock.search.errors import InputError, suggest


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
            raise InputError(f'There is no setting "{where}". {suggest(key, cls.model_fields)}')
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
