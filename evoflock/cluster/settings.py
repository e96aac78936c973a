"""Where a run's tasks are computed. None of it changes the trials."""

from typing import Annotated, Literal

from pydantic import Field

from evoflock.search.settings import Settings


class ClusterSettings(Settings):
    """The `[cluster]` table."""


Workers = Annotated[int, Field(ge=1)] | Literal["auto"]
