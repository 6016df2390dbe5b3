"""Reads the objects in what helm prints.

A chart's user cannot edit that text. So it is read as Helm reads it, without the rules that guard a
manifest against slips of the hand.
"""

import json
import re
from collections.abc import Iterator

from kubestep.inputs.manifest import Declared
from kubestep.inputs.manifest.checks import check_address, check_string_maps
from kubestep.inputs.manifest.exports import drop_server_fields
from kubestep.inputs.manifest.limits import MAX_OBJECTS, TOO_MANY_OBJECTS, Budget, Fault
from kubestep.inputs.manifest.reader import objects_in_document
from kubestep.inputs.manifest.sources import read_documents
from kubestep.model.errors import KubestepError
from kubestep.model.objects.annotations import check_annotations
from kubestep.model.objects.identity import ADDON_GROUP, Identity, Object
from kubestep.model.stored import digest_of

# It starts a line. Saying so after the dashes lets the search skip from one `---` to the next.
_SOURCE = re.compile(r"---(?<![^\n]---)\n# Source: (.*)\n")


def objects_in(manifest: str, path: str = "The chart") -> list[Declared]:
    """Returns the objects, each located by its template. `path` is for text that names none."""
    parts, budget = _SOURCE.split(manifest), Budget()
    found: list[Declared] = []
    for template, text in zip([path, *parts[1::2]], parts[::2], strict=True):
        try:
            found += [checked(_named(obj), template) for obj in _parsed(text, budget)]
            if len(found) > MAX_OBJECTS:
                raise Fault(TOO_MANY_OBJECTS)
        except Fault as fault:
            raise KubestepError(f"{template}: {fault}") from None
    return found


def checked(obj: Object, location: str) -> Declared:
    """Returns the object without server fields, or raises if it could not be sent anywhere."""
    try:
        check_address(obj)
        check_string_maps(obj)
        check_annotations(obj)
        if Identity.of(obj).group == ADDON_GROUP:
            raise Fault("an add-on belongs in Addons, not in a chart.")
    except (Fault, KubestepError) as fault:
        raise KubestepError(f"{location}: {fault}") from None
    drop_server_fields(obj)
    return Declared(obj, location)


def _parsed(text: str, budget: Budget) -> Iterator[Object]:
    budget.spend(len(text), 0)
    for document in read_documents(text, budget):
        for obj, _ in objects_in_document(document.value, document, document.line):
            # The copy shares nothing, as the values of a YAML alias do.
            yield json.loads(json.dumps(obj)) if document.has_aliases else obj


def _named(obj: Object) -> Object:
    """Replaces `generateName`, since a step that is repeated has to find what it made."""
    metadata = obj.get("metadata")
    if isinstance(metadata, dict) and metadata.get("generateName") and not metadata.get("name"):
        prefix = metadata.pop("generateName")
        metadata["name"] = f"{prefix}{digest_of(obj)[:5]}"
    return obj
