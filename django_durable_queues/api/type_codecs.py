"""How enums, dataclasses, named tuples and pydantic models are stored and rebuilt."""

import dataclasses
from collections.abc import Callable
from enum import Enum, Flag
from functools import cached_property, partial
from operator import attrgetter
from typing import Any


def infer(kind: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """The class's `encode` and `decode`."""
    if issubclass(kind, Flag):
        return attrgetter("value"), kind
    if issubclass(kind, Enum):
        # By name, which survives a change in the order of auto() members.
        return attrgetter("name"), lambda name: kind[name]
    if dataclasses.is_dataclass(kind):
        return _attributes, partial(_rebuild, kind)
    if hasattr(kind, "model_validate_json"):
        return _dump_model, partial(_load_model, kind)
    if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
        return kind._asdict, lambda fields: kind(**fields)
    raise TypeError(
        f"{kind.__qualname__} is not a dataclass, enum, named tuple or pydantic model, so "
        "register_type() needs encode and decode for it."
    )


def _attributes(value: Any) -> dict[str, Any]:
    """The fields, and whatever else __post_init__ has set."""
    names = [*(field.name for field in dataclasses.fields(value)), *getattr(value, "__dict__", ())]
    return {
        name: getattr(value, name)
        for name in names
        if hasattr(value, name)
        and name != "__orig_class__"
        and not isinstance(getattr(type(value), name, None), cached_property)
    }


def _rebuild(kind: Any, stored: dict[str, Any]) -> Any:
    """Without the constructor, since __post_init__ would change the values a second time."""
    value = object.__new__(kind)
    for field in dataclasses.fields(kind):
        if field.name not in stored and field.init:
            if field.default_factory is not dataclasses.MISSING:
                stored[field.name] = field.default_factory()
            elif field.default is not dataclasses.MISSING:
                stored[field.name] = field.default
            else:
                raise ValueError(
                    f"A stored {kind.__qualname__} lacks the field {field.name!r}. "
                    "Give it a default."
                )
    for name, item in stored.items():
        # With slots there is no place for a field that the class has since lost.
        if hasattr(value, "__dict__") or hasattr(kind, name):
            object.__setattr__(value, name, item)
    return value


def _dump_model(model: Any) -> list[Any]:
    """Pydantic's JSON, which is checked because it hides secrets and guesses at `Any`."""
    text = model.model_dump_json(by_alias=False, round_trip=True, warnings=False)
    stored = [text, sorted(model.model_fields_set)]
    if changed := _difference(model, _load_model(type(model), stored)):
        raise ValueError(f"its field {changed[1:]} would not come back equal from its JSON.")
    return stored


def _load_model(kind: Any, stored: list[Any]) -> Any:
    model = kind.model_validate_json(stored[0], by_alias=False, by_name=True)
    model.model_fields_set.intersection_update(stored[1])
    return model


def _difference(old: Any, new: Any, path: str = "") -> str:
    """The path to the first part that differs, if any does."""
    if hasattr(old, "model_fields_set") and type(old) is type(new):
        old, new = ({**dict(each), **(each.__pydantic_private__ or {})} for each in (old, new))
    if isinstance(old, list | tuple) and type(old) is type(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return next(filter(None, (_difference(old[k], new[k], f"{path}.{k}") for k in old)), "")
    return "" if old == new else path or ".names"
