"""Reads a template, and what `cdk synth` has written beside it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from kubestep.model.errors import KubestepError
from kubestep_tools.sandbox.template import ShortFormLoader, as_text

# CloudFormation takes 1 MB. This leaves room for whitespace that a deploy tool would strip.
_MOST_BYTES = 8 << 20
_MOST_NESTING = 100
_SECTIONS = ("Parameters", "Mappings", "Conditions", "Resources")


class _Loader(ShortFormLoader):
    """To CloudFormation a date is text."""


yaml.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value, _Loader)


def read_template(path: Path) -> dict[str, dict[str, Any]]:
    """Its sections, with every scalar as text, which is how a custom resource gets them."""
    if path.is_dir():
        found = ", ".join(sorted(map(str, path.glob("*.template.json"))))
        raise KubestepError(f"{path} is a folder. Name one template{found and f': {found}'}.")
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise KubestepError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise KubestepError(f"{path} is larger than any template that CloudFormation takes.")
    template = _parsed(path, content)
    if not isinstance(template, dict) or not isinstance(template.get("Resources"), dict):
        raise KubestepError(
            f"{path} has no Resources, so it is no template. For a manifest, use -f."
        )
    sections = {name: template.get(name) or {} for name in _SECTIONS}
    for name, section in sections.items():
        if not isinstance(section, dict):
            raise KubestepError(f"{path}: {name} must be a map.")
    return sections


def _parsed(path: Path, content: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return as_text(json.loads(content))
    try:
        _check_shape(path, content)
        return as_text(yaml.load(content, _Loader))
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise KubestepError(f"{where}: {problem or 'this is neither YAML nor JSON'}.") from None


def _check_shape(path: Path, content: bytes) -> None:
    """Deep nesting crashes the C loader, and aliases can expand without bound."""
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        where = f"{path}, line {event.start_mark.line + 1}" if event.start_mark else path
        if isinstance(event, yaml.AliasEvent):
            raise KubestepError(
                f"{where}: CloudFormation takes no YAML aliases. Expand them first."
            )
        if depth > _MOST_NESTING:
            raise KubestepError(f"{where}: nesting goes past {_MOST_NESTING} levels.")


def synthesized_stack_name(template: Path) -> str | None:
    for name, artifact in _entries(template.parent / "manifest.json", "artifacts"):
        properties = artifact.get("properties") or {}
        if properties.get("templateFile") == template.name:
            return str(properties.get("stackName") or name)
    return None


def synthesized_assets(template: Path) -> dict[str, Path]:
    """Files by the key that `cdk deploy` will give them: until then they are not in S3."""
    listing = template.with_name(f"{template.name.removesuffix('.template.json')}.assets.json")
    return {
        destination["objectKey"]: template.parent / asset["source"]["path"]
        for _, asset in _entries(listing, "files")
        if "path" in asset.get("source", {})
        for destination in asset.get("destinations", {}).values()
    }


def _entries(path: Path, section: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Nothing, where the file is missing or is someone else's of the same name."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        entries = json.loads(path.read_bytes())[section].items()
        yield from ((name, entry) for name, entry in entries if isinstance(entry, dict))
