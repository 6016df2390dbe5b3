"""Lists the fields in which two versions of an object differ.

The list is for people to read, so it leaves out bookkeeping and masks a Secret's values.
"""

import json
from collections.abc import Iterator
from typing import Any

from kubestep.model.fields.fieldsets import ABSENT
from kubestep.model.fields.managers import LAST_APPLIED
from kubestep.model.objects.annotations import BOOKKEEPING
from kubestep.model.objects.identity import Identity, Object, annotations_of
from kubestep.model.objects.kinds import SECRET
from kubestep.model.secrets.redaction import MASK
from kubestep.model.stored import Stored

Steps = tuple[str, ...]
"""A path in its parts: `.key`, `[name=item]` or `[index]`."""

_SERVER_METADATA = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


class FieldChange(Stored):
    """One field that differs, with its values as JSON text, or None where it is absent."""

    path: str
    old: str | None
    new: str | None
    manager: str = ""
    """For drift: the field manager that wrote the live value, and when it last wrote."""
    at: str = ""
    is_added: bool = False
    """For drift: someone added it by hand, and the release does not declare it."""


def content_of(obj: Object) -> Object:
    """Returns the object without its status, or the server's or kubestep's bookkeeping."""
    metadata = {k: v for k, v in obj["metadata"].items() if k not in _SERVER_METADATA}
    metadata["annotations"] = {k: v for k, v in annotations_of(obj).items() if k not in BOOKKEEPING}
    metadata.setdefault("labels", {})
    return {k: v for k, v in obj.items() if k != "status"} | {"metadata": metadata}


def differences(old: Object, new: Object) -> list[FieldChange]:
    """Returns each field that differs, with its old and new value as text."""
    is_secret = Identity.of(new).group_kind == SECRET
    changes = []
    for path, before, after in _walk("", content_of(old), content_of(new)):
        # kubectl's annotation is a copy of the whole object, secrets included.
        hide = LAST_APPLIED in path or (is_secret and not path.startswith((".metadata", ".type")))
        changes.append(
            FieldChange(path=path[1:], old=_shown(before, hide), new=_shown(after, hide))
        )
    # Where fields have changed, so has kubectl's copy of them.
    return [it for it in changes if not (LAST_APPLIED in it.path and it.old and it.new)] or changes


def is_within(declared: Any, live: Any) -> bool:
    """True if the live value has all that is declared, whatever defaults it has besides."""
    if declared == live:
        return True
    if isinstance(declared, dict) and isinstance(live, dict):
        return all(is_within(value, live.get(key)) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(live, list):
        return len(declared) == len(live) and all(map(is_within, declared, live))
    return declared in (None, "", [], {}) and not live


def _walk(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if old == new:
        return
    if _are(dict, old, new):
        old, new = ({} if side is ABSENT else side for side in (old, new))
        for key in sorted(old.keys() | new.keys()):
            yield from _walk(f"{path}.{key}", old.get(key, ABSENT), new.get(key, ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        before, after = _keyed(old, new), _keyed(new, old)
        for key in before | after:
            yield from _walk(f"{path}[{key}]", before.get(key, ABSENT), after.get(key, ABSENT))
        if before == after:
            yield f"{path} (order)", list(before), list(after)
    else:
        yield path, old, new


def _are(kind: type, old: Any, new: Any) -> bool:
    return all(side is ABSENT or (isinstance(side, kind) and side) for side in (old, new)) or (
        isinstance(old, kind) and isinstance(new, kind)
    )


def _keyed(items: list[Any], counterpart: list[Any]) -> dict[str, Any]:
    return dict(zip(item_names(items, counterpart), items, strict=True))


def item_names(items: list[Any], counterpart: list[Any]) -> list[str]:
    """Returns what paths call the items: names if both lists have unique ones, or else indexes."""
    if _has_names(items) and _has_names(counterpart):
        return [f"name={item['name']}" for item in items]
    return list(map(str, range(len(items))))


def parts_of(value: Object | list[Any]) -> Iterator[tuple[str, Any]]:
    """Yields each part of a map or list, with the step that leads to it."""
    if isinstance(value, dict):
        return ((f".{key}", item) for key, item in value.items())
    return zip((f"[{name}]" for name in item_names(value, value)), value, strict=True)


def leaves_of(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Yields each plain value within this one, with its path."""
    if isinstance(value, dict | list):
        for step, item in parts_of(value):
            yield from leaves_of(item, (*steps, step))
    else:
        yield steps, value


def _has_names(items: list[Any]) -> bool:
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def _shown(value: Any, hide: bool) -> str | None:
    if value is ABSENT:
        return None
    return MASK if hide else json.dumps(value, ensure_ascii=False)
