"""The rule for the CRDs in a chart's `crds/`, which belong to no release and only move forward.

Several charts may bundle one CRD, each in a version of its own. Any of them may widen it. Only the
chart that wrote it last may take something away, and only on the way to a version that is no lower.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kubestep.model.fields import adaptations, fieldsets, managers
from kubestep.model.objects import crd_schemas
from kubestep.model.objects.annotations import WRITTEN_BY
from kubestep.model.objects.identity import Object, annotations_of, with_annotations
from kubestep.model.objects.lookup import mapping_at, mappings_at
from kubestep.model.objects.ownership import Ownership

_SEVERAL = "several charts"
_VERSIONS = ("f:spec", "f:versions")
_MOST_NAMED = 5


class Step(NamedTuple):
    """What a chart's copy does to a CRD that exists."""

    body: Object | None
    """What to apply, or None if the CRD stays as it is."""
    warnings: list[str]


def step_towards(body: Object, live: Object, release: str, *, goes_back: bool) -> Step:
    """Returns how far the live CRD may go towards a chart's copy."""
    lost, gained = _lacking(body, live), _lacking(live, body)
    claims, writer = Ownership.of(live).claims, annotations_of(live).get(WRITTEN_BY)
    if claims == [release]:
        # An earlier kubestep claimed what it wrote.
        writer = annotations_of(body)[WRITTEN_BY]
    is_declared_elsewhere = bool(set(claims) - {release})
    is_writer = _follows(annotations_of(body)[WRITTEN_BY], writer) and not is_declared_elsewhere
    is_untouched = _VERSIONS in fieldsets.owned(live, managers.named(managers.MANAGER))
    if is_writer and not lost:
        return Step(body, [])
    if is_writer and is_untouched and not (goes_back or adaptations.stranded_versions(body, live)):
        return Step(body, [])
    warning = (
        f"keeps {', '.join(lost[:_MOST_NAMED])}, which this chart's copy lacks. Only the chart "
        "that wrote it last may drop those, going forward, and never a stored version."
    )
    warnings = [warning] if lost else []
    if lost or is_declared_elsewhere:
        return Step(_widened(live, body) if gained else None, warnings)
    return Step(body if gained or writer is None else None, [])


def _follows(writer: str, earlier: str | None) -> bool:
    (name, _, version), (before, _, last) = writer.partition("@"), (earlier or "").partition("@")
    return name == before and _rank(version) >= _rank(last)


def _rank(version: str) -> tuple[list[int], bool, list[int]]:
    """A pre-release comes before its release."""
    core, _, label = version.partition("+")[0].partition("-")
    numbers, label_numbers = (list(map(int, re.findall("[0-9]+", it))) for it in (core, label))
    return numbers, not label, label_numbers


def _lacking(copy: Object, other: Object) -> list[str]:
    """Returns the versions, fields and allowed values that `other` has and `copy` lacks."""
    ours = crd_schemas.schemas_of(copy)
    values = (
        name.removeprefix(".")
        for version, schema in crd_schemas.schemas_of(other).items()
        for name in _lacking_values(ours.get(version, {}), schema, "")
    )
    return list(dict.fromkeys([*crd_schemas.dropped(copy, other), *values]))


def _lacking_values(schema: Object, other: Object, at: str) -> Iterator[str]:
    if schema == other:
        return
    if "enum" in schema:
        yield from (f"{at}={it}" for it in other.get("enum", ["*"]) if it not in schema["enum"])
    for name, inner in mapping_at(schema, "properties").items():
        if counterpart := mapping_at(other, "properties", name):
            yield from _lacking_values(inner, dict(counterpart), f"{at}.{name}")
    if (items := mapping_at(schema, "items")) and (others := mapping_at(other, "items")):
        yield from _lacking_values(dict(items), dict(others), f"{at}[]")


def _widened(live: Object, body: Object) -> Object:
    """Returns the live CRD with what the copy adds. No one chart may drop anything from that."""
    copies = {it["name"]: it for it in mappings_at(body, "spec", "versions")}
    versions = []
    for version in mappings_at(live, "spec", "versions"):
        added = mapping_at(copies.pop(version["name"], {}), "schema", "openAPIV3Schema")
        schema = _union(version["schema"]["openAPIV3Schema"], added)
        versions.append({**version, "schema": {"openAPIV3Schema": schema}})
    versions += [{**version, "storage": False} for version in copies.values()]
    marks = {name: dict(mapping_at(live, "metadata", name)) for name in ("labels", "annotations")}
    metadata = body["metadata"] | {name: value for name, value in marks.items() if value}
    widened = body | {"metadata": metadata, "spec": live["spec"] | {"versions": versions}}
    return with_annotations(widened, {WRITTEN_BY: _SEVERAL})


def _union(schema: Object, added: Any) -> Object:
    """Where the two disagree, the live schema holds."""
    if not isinstance(added, dict) or schema.get("type") != added.get("type"):
        return schema
    result = dict(schema)
    if "properties" in added and "additionalProperties" not in schema:
        own = mapping_at(schema, "properties")
        both = {name: _union(own[name], added["properties"].get(name)) for name in own}
        result["properties"] = added["properties"] | both
    for name in ("items", "additionalProperties"):
        if isinstance(schema.get(name), dict):
            result[name] = _union(schema[name], added.get(name))
    if "enum" in schema and "enum" in added:
        result["enum"] = schema["enum"] + [it for it in added["enum"] if it not in schema["enum"]]
    return result
