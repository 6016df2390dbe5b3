"""Compares a declaration with a live object field by field, as the server divides them.

The server's `managedFields` say which maps and lists are single values and which have fields of
their own. So these functions work for any kind, without its schema.
"""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import starmap
from typing import Any

from kubestep.model.fields import fieldsets, managers
from kubestep.model.fields.fieldsets import ABSENT, Path, value_at
from kubestep.model.objects.identity import Object

Tree = dict[str, Any]
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
# These always have fields of their own, even if nobody owns any.
_STRING_MAPS: Tree = {"f:labels": {".": {}}, "f:annotations": {".": {}}}
# Nobody owns these.
_NAMES = {("f:apiVersion",), ("f:kind",), ("f:metadata", "f:name"), ("f:metadata", "f:namespace")}
_ALLOCATED = {"f:clusterIP", "f:clusterIPs", "f:nodePort", "f:healthCheckNodePort"}


def tree_of(entries: Sequence[fieldsets.Manager]) -> Tree:
    """Returns the fields of these managers as one `fieldsV1` tree."""
    return reduce(fieldsets.union, (entry.get("fieldsV1") or {} for entry in entries), {})


def differing(body: Object, live: Object) -> set[Path]:
    """Returns the declared fields that the live object lacks, or has with another value."""
    tree = _tree_of_object(live)
    values = ((path, value_at(body, path), value_at(live, path)) for path in _leaves(body, tree))
    return {
        path
        for path, declared, actual in values
        if declared != actual and not (actual is ABSENT and declared in _EMPTY)
    }


def is_as_applied(body: Object, live: Object) -> bool:
    """True if kubestep's apply still holds every field of the body, with its value and in order."""
    tree = _tree_of_object(live)
    applied = fieldsets.owned(live, managers.is_own_apply)
    paths = set(_leaves(body, tree)) - _NAMES
    return (
        paths <= applied | fieldsets.parents_of(applied)
        and all(_is_stored_as(value_at(body, path), value_at(live, path)) for path in paths)
        and _is_in_order(body, live, tree)
    )


def as_before(paths: set[Path], declared: Object, before: Sequence[Object]) -> set[Path]:
    """Returns those of the paths whose declared value is the same in every earlier version."""
    return {
        path
        for path in paths
        if before and all(value_at(each, path) == value_at(declared, path) for each in before)
    }


def unowned(obj: Object) -> set[Path]:
    """Returns the fields that no manager owns: defaults, and what admission has added."""
    content = {key: value for key, value in obj.items() if key not in _NOT_CONTENT}
    content["metadata"] = {k: v for k, v in obj["metadata"].items() if f"f:{k}" in _STRING_MAPS}
    return set(_unowned(content, _tree_of_object(obj)))


def declared_and_unowned(body: Object, live: Object) -> set[Path]:
    """Returns the declared fields that no manager has, as after someone has removed them."""
    held = fieldsets.owned(live, bool)
    return set(_leaves(body, _tree_of_object(live))) - _NAMES - held - fieldsets.parents_of(held)


def is_allocated(path: Path) -> bool:
    """True for a field that the server hands out. Nothing in a reply tells it from a default."""
    return path[-1] in _ALLOCATED


def unowned_and_lost(live: Object, after: Object) -> set[Path]:
    """Returns what no manager owns on the live object, and is gone after a write."""
    tree = _tree_of_object(after)
    return {
        (*path, *rest)
        for path in unowned(live)
        for rest in _missing(
            value_at(live, path), value_at(after, path), reduce(_subtree, path, tree)
        )
    }


def left_blank(obj: Object, declarations: Sequence[Object]) -> set[Path]:
    """Returns the fields that are kubestep's alone, and declared as `null` or `""`.

    Whatever value they have is the server's.
    """
    ours = fieldsets.owned(obj, managers.named(managers.MANAGER))
    blank = {p for p in ours if any(value_at(each, p) in (None, "") for each in declarations)}
    blank -= {p for p in blank for each in declarations if value_at(each, p) == value_at(obj, p)}
    foreign = fieldsets.owned(obj, managers.other_than(managers.MANAGER)) if blank else set()
    filled = {path for path in blank if value_at(obj, path) not in (ABSENT, *_EMPTY)}
    return filled - foreign - fieldsets.parents_of(foreign)


def in_empty_maps(obj: Object, declarations: Sequence[Object]) -> set[Path]:
    """Returns the fields of maps that are declared as `{}`, and in which nobody owns a field."""
    ours = fieldsets.owned(obj, managers.named(managers.MANAGER))
    return {
        (*path, f"f:{key}")
        for path in ours - fieldsets.parents_of(fieldsets.owned(obj, bool))
        if any(map(_is_empty_map, declared := [value_at(each, path) for each in declarations]))
        and isinstance(actual := value_at(obj, path), dict)
        and actual not in declared
        for key in actual
    }


def dropped_blocks(dropped: set[Path], body: Object) -> set[Path]:
    """Returns the widest maps and list items that the declaration lacks, around dropped fields."""
    blocks = set()
    for path in dropped:
        around = (path[:length] for length in range(2, len(path)))
        if path[0] != "f:metadata" and (gone := fieldsets.lacking(body, around)):
            blocks.add(min(gone, key=len))
    return blocks


def rival_items(body: Object, live: Object, foreign: set[Path]) -> set[Path]:
    """Returns others' items in those lists in which a declared item is missing or differs.

    To the server, an item whose key was edited, such as a port's number, is a new item of the
    editor's. Its other fields, such as the port's name, may then clash with the declared one.
    """
    lists = set()
    for path in differing(body, live):
        lists.update([path[:at] for at, step in enumerate(path) if step.startswith("k:")][-1:])
    return fieldsets.lacking(body, (p for p in foreign if p[:-1] in lists))


def has_null(node: Any) -> bool:
    """True if a map at any depth has a field that is `null`."""
    if isinstance(node, dict):
        return any(value is None or has_null(value) for value in node.values())
    return isinstance(node, list) and any(map(has_null, node))


def with_nulls_of(stored: Any, declared: Any) -> Any:
    """Returns `declared` with only those of its null fields that `stored` has kept."""
    if isinstance(declared, list) and isinstance(stored, list) and len(stored) >= len(declared):
        return list(map(with_nulls_of, stored, declared))
    if not (isinstance(declared, dict) and isinstance(stored, dict)):
        return declared
    return {
        key: with_nulls_of(stored.get(key), value)
        for key, value in declared.items()
        if value is not None or stored.get(key, ABSENT) is None
    }


def step_of(item: Any, tree: Tree) -> str:
    """Returns the step that names a list's item, spelled like those that the list's tree has."""
    steps = [step for step in tree if step != "."]
    for step in steps:
        if value_at([item], (step,)) is not ABSENT:
            return step
    if steps and steps[0].startswith("k:") and isinstance(item, dict):
        return "k:" + json.dumps(
            {name: fieldsets.key_in(item, name) for name in json.loads(steps[0][2:])}
        )
    return "v:" + json.dumps(item)


def _is_empty_map(value: Any) -> bool:
    """A custom resource's nulls are left out of an apply, so they do not count."""
    return isinstance(value, dict) and all(each is None for each in value.values())


def _tree_of_object(obj: Object) -> Tree:
    return fieldsets.union(tree_of(fieldsets.managers_of(obj)), {"f:metadata": _STRING_MAPS})


def _children(node: Any, tree: Tree) -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict):
        return ((f"f:{key}", value) for key, value in node.items())
    return ((step_of(item, tree), item) for item in (node if isinstance(node, list) else []))


def _leaves(node: Any, tree: Tree) -> Iterator[Path]:
    if not (tree and isinstance(node, dict | list)):
        yield ()
    for step, child in _children(node, tree) if tree else ():
        yield from ((step, *rest) for rest in _leaves(child, tree.get(step, {})))


def _is_stored_as(declared: Any, actual: Any) -> bool:
    """The server leaves out many a field that is declared as empty, false or zero."""
    if actual is ABSENT or declared == actual:
        return actual is not ABSENT or not declared
    if isinstance(declared, dict) and isinstance(actual, dict):
        if "fieldPath" in actual and actual.get("apiVersion") == "v1":
            # Most workloads have a `fieldRef`, which is one value with this default inside it.
            declared = {"apiVersion": "v1"} | declared
        pairs = ((value, actual.get(key, ABSENT)) for key, value in declared.items())
        return actual.keys() <= declared.keys() and all(starmap(_is_stored_as, pairs))
    if isinstance(declared, list) and isinstance(actual, list):
        return len(declared) == len(actual) and all(map(_is_stored_as, declared, actual))
    return False


def _is_in_order(node: Any, live: Any, tree: Tree) -> bool:
    """The order of a list's items has no owner, so a change of it leaves no other trace."""
    children = list(_children(node, tree)) if tree else []
    if isinstance(node, list) and children:
        steps = [step for step, _ in children]
        if steps != [step for step, _ in _children(live, tree) if step in steps]:
            return False
    return all(
        _is_in_order(child, value_at(live, (step,)), _subtree(tree, step))
        for step, child in children
    )


def _subtree(tree: Tree, step: str) -> Tree:
    return tree.get(step) or {}


def _missing(node: Any, other: Any, tree: Tree) -> Iterator[Path]:
    if other is ABSENT:
        yield ()
    elif tree and type(node) is type(other):
        for step, child in _children(node, tree):
            inner = _missing(child, value_at(other, (step,)), _subtree(tree, step))
            yield from ((step, *rest) for rest in inner)


def _unowned(node: Any, tree: Tree) -> Iterator[Path]:
    for step, child in _children(node, tree) if tree else ():
        if step in tree:
            yield from ((step, *rest) for rest in _unowned(child, tree[step]))
        else:
            yield (step,)
