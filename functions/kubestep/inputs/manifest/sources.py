"""Decodes a source's bytes, and hands the text to the JSON or the YAML reader.

The choice goes by the content, as in kubectl, since an inline manifest has no file name. UTF-16 is
accepted because some Windows tools save it by default.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kubestep.inputs.manifest.document import ParsedDocument
from kubestep.inputs.manifest.json_reader import NotJson, looks_like_json, read_json
from kubestep.inputs.manifest.limits import Budget, Fault

_QUOTED_FIRST_KEY = re.compile(r'[\s\[]*+\{\s*+"')
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04")
_PASTE_DAMAGE = (
    (re.compile(r"^```", re.MULTILINE), "a Markdown fence"),
    (re.compile(r"^(?://|/\*)", re.MULTILINE), "a comment that does not start with #"),
    (re.compile(r"^[ -]*+(?:[\w./-]++:)?\xa0", re.MULTILINE), "a no-break space"),
)


class Source(NamedTuple):
    """A manifest's content, and the name that messages call it by."""

    name: str
    content: bytes | str

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    @property
    def size(self) -> int:
        """Returns the content's size in bytes."""
        if isinstance(self.content, bytes) or self.content.isascii():
            return len(self.content)
        return len(self.content.encode(errors="replace"))


def read_documents(content: bytes | str, budget: Budget) -> Iterator[ParsedDocument]:
    """Yields the content's documents, read as JSON if it is JSON, and otherwise as YAML."""
    text = _decode(content).lstrip("\ufeff")
    if not looks_like_json(text):
        yield from _read_yaml(text, budget)
        return
    # Flow-style YAML and JSON documents between `---` also start with a bracket. As in kubectl,
    # two JSON values in a row settle the matter.
    values_left, documents = budget.values, read_json(text, budget)
    held: list[ParsedDocument] = []
    try:
        for document in documents:
            held.append(document)
            if len(held) == 2:
                break
    except NotJson as not_json:
        budget.values = values_left
        try:
            yield from _read_yaml(text, budget)
        except Fault as not_yaml:
            # The reader that got further is more likely to be the one that was meant.
            lead = (not_json.line or 0) - (not_yaml.line or 0)
            meant_json = lead > 0 or (lead == 0 and _QUOTED_FIRST_KEY.match(text))
            raise (not_json if meant_json else not_yaml) from None
    else:
        yield from held
        yield from documents


def _read_yaml(text: str, budget: Budget) -> Iterator[ParsedDocument]:
    # yaml is slow to load, and the CDK writes JSON.
    from kubestep.inputs.manifest.yaml_reader import read_yaml

    return read_yaml(text, budget)


def paste_hint(content: bytes | str) -> str:
    """Returns a sentence that points at damage from copying a web page, or an empty string.

    Such damage makes the parser fail in puzzling ways.
    """
    with suppress(Fault):
        text = _decode(content)
        for pattern, name in _PASTE_DAMAGE:
            if match := pattern.search(text):
                line = text.count("\n", 0, match.start()) + 1
                return f" Line {line} has {name}."
    return ""


def _decode(content: bytes | str) -> str:
    if isinstance(content, str):
        if content.isascii():
            return content
        content = content.encode(errors="surrogatepass")
    if content.startswith(_ARCHIVES):
        raise Fault("this is a compressed archive. Give the YAML or JSON file itself.")
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, errors="replace").count("\n") + 1
        name = encoding.removesuffix("-sig").upper()
        raise Fault(f"this is not {name} text. Save the file as UTF-8.", line) from None
