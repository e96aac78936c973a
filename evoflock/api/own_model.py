"""Finds the model that a spec names: a built-in one, or a user's factory of modules."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evoflock.models import MODELS
from evoflock.search.usercode import Reference

if TYPE_CHECKING:
    from evoflock.models.model import Model


def model_class(given: Any, space: Mapping[str, Any]) -> "type[Model]":
    reference = Reference.parse(given)
    if isinstance(given, str) and not reference:
        return MODELS.load(given)  # type: ignore[no-any-return]
    from evoflock.models.own_module import from_factory

    return from_factory(reference.load() if reference else given, space)
