"""Writes YAML that kubectl and helm read back as it is.

It feeds libyaml's emitter with events. PyYAML's own way there takes three times as long, most of it
in deciding anew how to quote each of a CRD's thousands of equal keys.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import yaml
from yaml.representer import SafeRepresenter
from yaml.resolver import Resolver

from kubestep.inputs.manifest.scalars import STANDARD_TAG, read_plain

_UNWRAPPED = 1 << 30
_TEXT = f"{STANDARD_TAG}str"
_PYYAML: Any = Resolver()
_MAP = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
_LIST = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()


def yaml_of(documents: Sequence[Any]) -> str:
    """Returns the JSON values as YAML documents, with their keys in the order given."""
    text: str = yaml.emit(
        _events(documents), Dumper=yaml.CSafeDumper, allow_unicode=True, width=_UNWRAPPED
    )
    return text


def _events(documents: Sequence[Any]) -> Iterator[yaml.Event]:
    # The cache ends with the call, since a text may be a secret.
    text_event = cache(_text_event)
    yield yaml.StreamStartEvent()
    for document in documents:
        events: list[yaml.Event] = [yaml.DocumentStartEvent()]
        _add(document, events, text_event)
        yield from events
        yield yaml.DocumentEndEvent()
    yield yaml.StreamEndEvent()


def _add(value: Any, events: list[yaml.Event], text_event: Callable[[str], yaml.Event]) -> None:
    if isinstance(value, str):
        events.append(text_event(value))
    elif isinstance(value, dict):
        events.append(_MAP[0])
        for key, item in value.items():
            _add(key, events, text_event)
            _add(item, events, text_event)
        events.append(_MAP[1])
    elif isinstance(value, list):
        events.append(_LIST[0])
        for item in value:
            _add(item, events, text_event)
        events.append(_LIST[1])
    else:
        spelled = SafeRepresenter().represent_data(value).value
        events.append(yaml.ScalarEvent(None, None, (True, False), spelled))


def _text_event(text: str) -> yaml.Event:
    """Quotes what either kubectl or PyYAML takes for something else, such as `y` and `22:22`."""
    style = "|" if "\n" in text else None
    # Only between double quotes can an unprintable character be spelled out. Helm trims each
    # document, which would take the last blank lines of a block.
    is_unusual = not text.replace("\n", "").isprintable() or text.endswith("\n\n")
    if is_unusual or not isinstance(read_plain(text), str):
        style = '"'
    may_be_plain = _PYYAML.resolve(yaml.ScalarNode, text, (True, False)) == _TEXT
    return yaml.ScalarEvent(None, None, (may_be_plain, True), text, style=style)
