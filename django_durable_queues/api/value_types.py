"""Adding a project's own types to those that arguments, results and messages may hold."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, overload

from django.core.exceptions import ImproperlyConfigured

from .. import values
from .functions import dotted_path, to_names
from .type_codecs import infer

# The dotted path of the class that has each name.
_owners: dict[str, str] = {}


@overload
def register_type[T](
    kind: type[T],
    encode: Callable[[T], Any] | None = None,
    decode: Callable[[Any], T] | None = None,
    *,
    name: str | None = None,
    aliases: Iterable[str] = (),
) -> type[T]: ...
@overload
def register_type[T](
    *,
    encode: Callable[[Any], Any] | None = None,
    decode: Callable[[Any], Any] | None = None,
    name: str | None = None,
    aliases: Iterable[str] = (),
) -> Callable[[type[T]], type[T]]: ...
def register_type[T](
    kind: type[T] | None = None,
    encode: Callable[[T], Any] | None = None,
    decode: Callable[[Any], T] | None = None,
    *,
    name: str | None = None,
    aliases: Iterable[str] = (),
) -> Any:
    """Let values of exactly this class be stored. It can decorate one, with or without keywords.

    A dataclass, enum, named tuple or pydantic model needs no more. For any other class, `encode`
    turns a value into storable data and `decode` turns that back.
    """
    if kind is None:
        return partial(register_type, encode=encode, decode=decode, name=name, aliases=aliases)
    if not isinstance(kind, type):
        raise TypeError(f"register_type() takes a class, not {kind!r:.80}.")
    if kind in values.BUILT_IN:
        raise ValueError(f"{kind.__qualname__} can be stored already.")
    if encode is None and decode is None:
        encode, decode = infer(kind)
    if not (callable(encode) and callable(decode)):
        raise TypeError(f"register_type({kind.__qualname__}) needs both encode and decode.")
    path = dotted_path(kind)
    tags = to_names(path if name is None else name, aliases, "type")
    for tag in tags:
        # The same class may come again, as in a reload.
        if tag in values.LOADERS and _owners.get(tag) != path:
            raise ImproperlyConfigured(
                f"Two types have the name {tag!r}: {_owners.get(tag, 'a built-in one')} and "
                f"{path}. Give one another name=."
            )
    _owners.update(dict.fromkeys(tags, path))
    values.LOADERS.update(dict.fromkeys(tags, decode))
    values.CODECS[kind] = values.Codec(tags[0], encode, decode, nests=True)
    return kind
