"""JSON from our types, and back. The published schema comes from the same types."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, cast

from pydantic import Field, TypeAdapter

T = TypeVar("T")
# A field that is no part of the JSON.
Internal = Annotated[T, Field(exclude=True)]
adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def described(description: str) -> Any:
    """What the schema says of a field, as in `Annotated[int, described("...")]`."""
    return Field(description=description)


def to_json(value: object) -> Any:
    return adapter(type(value)).dump_python(value, mode="json")


def from_json(kind: type[T], keys: object) -> T:
    """Keys that `kind` lacks are ignored."""
    return cast(T, adapter(kind).validate_python(keys))
