"""Names of files, as the library takes them."""

import os
from typing import TypeAlias, TypeGuard

from ._errors import InputError

Path: TypeAlias = str | os.PathLike[str]


def is_path(value: object) -> TypeGuard[Path]:
    return isinstance(value, str | os.PathLike)


def path_bytes(path: object, name: str) -> bytes:
    if not is_path(path):
        raise InputError(f"`{name}` must be text or a path, not {path!r:.60}")
    try:
        encoded = os.fsencode(path)
    except UnicodeEncodeError as error:
        raise InputError(f"`{name}` cannot be encoded: {error}") from None
    # The system would stop reading at it, and open another file.
    if b"\0" in encoded:
        raise InputError(f"`{name}` has a null character")
    return encoded


def source_name(source: object, name: str) -> bytes:
    """What a report calls a model or data: its path, or else its class or its role."""
    if is_path(source):
        return path_bytes(source, name)
    kind = type(source)
    plain = kind.__module__ in ("builtins", "collections", "numpy")
    return path_bytes(f"{name if plain else kind.__name__} in memory", name)


def source_names(**sources: object) -> dict[str, bytes]:
    """`source_name` of each keyword that is not None."""
    return {name: source_name(value, name) for name, value in sources.items() if value is not None}
