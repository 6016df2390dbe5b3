"""Says what going to another version of a CRD would take from its instances.

The server prunes each field that the schema lacks, so the next write of an instance loses it.
"""

from collections.abc import Iterator
from typing import Any

from kubestep.model.objects.identity import Object
from kubestep.model.objects.lookup import mapping_at, mappings_at

_ALWAYS_KEPT = ("apiVersion", "kind", "metadata")
_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"


def schemas_of(crd: Object) -> dict[str, Object]:
    """Returns the schema of each of the CRD's versions."""
    versions = mappings_at(crd, "spec", "versions")
    return {
        it.get("name", ""): dict(mapping_at(it, "schema", "openAPIV3Schema")) for it in versions
    }


def dropped(declared: Object, live: Object) -> list[str]:
    """Returns the versions and fields that the live CRD has and the declared one lacks."""
    wanted, names = schemas_of(declared), []
    for version, schema in schemas_of(live).items():
        fields = _narrowed(schema, wanted[version], "") if version in wanted else [version]
        names += [name.removeprefix(".") for name in fields]
    return list(dict.fromkeys(names))


def lost_by(instance: Object, wanted: Object, current: Object) -> list[str]:
    """Returns the instance's fields that the `wanted` schema lacks. Defaults do not count."""
    content = {key: value for key, value in instance.items() if key not in _ALWAYS_KEPT}
    return [name.removeprefix(".") for name in _unknown(content, wanted, current, "")]


def _narrowed(current: Object, wanted: Object, at: str) -> Iterator[str]:
    if current == wanted:
        return
    is_open = current.get(_KEEPS_UNKNOWN) or current.get("additionalProperties")
    if is_open and _of_field(wanted, "") is None:
        yield f"{at}.*"
    inner = dict(mapping_at(current, "properties")) | {"*": current.get("additionalProperties")}
    for name, schema in inner.items():
        if not isinstance(schema, dict) or (not at and name in _ALWAYS_KEPT):
            continue
        if (counterpart := _of_field(wanted, name)) is None:
            yield f"{at}.{name}"
        else:
            yield from _narrowed(schema, counterpart, f"{at}.{name}")
    if items := mapping_at(current, "items"):
        yield from _narrowed(dict(items), _of_items(wanted), f"{at}[]")


def _unknown(value: Any, wanted: Object, current: Object, at: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _unknown(item, _of_items(wanted), _of_items(current), f"{at}[]")
    for name, inner in value.items() if isinstance(value, dict) else ():
        now = _of_field(current, name) or {}
        if wanted.get("x-kubernetes-embedded-resource") and name in _ALWAYS_KEPT:
            continue
        if (schema := _of_field(wanted, name)) is not None:
            yield from _unknown(inner, schema, now, f"{at}.{name}")
        elif inner != now.get("default"):
            yield f"{at}.{name}"


def _of_field(schema: Object, name: str) -> Object | None:
    """Returns the schema of a map's field, or None if the server would prune that field."""
    if name in (properties := mapping_at(schema, "properties")):
        return dict(mapping_at(properties, name))
    if isinstance(others := schema.get("additionalProperties"), dict):
        return others
    return {_KEEPS_UNKNOWN: True} if others or schema.get(_KEEPS_UNKNOWN) else None


def _of_items(schema: Object) -> Object:
    return dict(mapping_at(schema, "items")) or {_KEEPS_UNKNOWN: schema.get(_KEEPS_UNKNOWN)}
