"""Works out what `--set` means when it is given no file: new values in the release's own sources.

A CDK app names its deploy-time values `Cdk0`, `Cdk1` and so on, which its author never sees. So the
error for an unknown name also says where each known one stands.
"""

import base64
import hashlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from kubestep.inputs.manifest import Source
from kubestep.inputs.manifest.limits import Budget
from kubestep.inputs.manifest.sources import read_documents
from kubestep.inputs.properties.resources import parse_properties
from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep.inputs.written import Sources, Template, Text
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.objects.lookup import text_at
from kubestep.store.head import Head
from kubestep_tools.cli.inputs import manifests
from kubestep_tools.cli.remote.provider import Provider

_INSTEAD = "Give the files with -f or --values. `kubestep get` prints the objects as they are."


class Substitution:
    """New values for some of the substitutions of a release's current revision."""

    def __init__(
        self, provider: Provider, head: Head, stored: Sources, given: dict[str, str]
    ) -> None:
        """Raises unless the release uses every name that is given."""
        self.manifests: list[Source] = []
        """The manifests to read again. None are, unless they use one of the names."""
        self.values: list[Source] = []
        """Likewise, a chart's values."""
        self.sources = stored.model_copy(deep=True)
        places: dict[str, str] = {}
        parts = (self.sources.manifests, self.manifests), (self.sources.values, self.values)
        for template, to_read in parts:
            texts = _contents(provider, template)
            used = _places(texts, {*template.substitutions, *given})
            if used.keys() & given.keys():
                to_read += texts
                template.substitutions |= given
            places = used | places
        if unused := sorted(given.keys() - places.keys()):
            raise _not_used(head, unused, places)
        self.kept = sorted(places.keys() - given.keys())
        """The names whose values stay."""


def _contents(provider: Provider, template: Template) -> list[Source]:
    return [
        _download(provider, text)
        if text.content is None
        else Source(text.name, base64.b64decode(text.content))
        for text in template.texts
    ]


def _download(provider: Provider, text: Text) -> Source:
    properties = parse_properties(MANIFEST_TYPE, {"ClusterName": "any", "ManifestS3Uri": text.name})
    try:
        source = manifests.download(provider, properties.manifest_s3_uris[0])
    except (KubestepError, TransientError) as error:
        error.add_note(f"--set alone needs this file, from which the release was made. {_INSTEAD}")
        raise
    assert isinstance(source.content, bytes)
    if text.digest and not hashlib.sha256(source.content).hexdigest().startswith(text.digest):
        raise KubestepError(
            f"{text.name} has been overwritten since it was deployed, so --set would change more "
            f"than it says. {_INSTEAD}"
        )
    return source


def _places(sources: Sequence[Source], names: Collection[str]) -> dict[str, str]:
    """Returns the first place at which each of the names stands as a placeholder."""
    places: dict[str, str] = {}
    documents = (it.value for source in sources for it in read_documents(source.content, Budget()))
    for document in documents:
        for item in document if isinstance(document, list) else [document]:
            kind, name = text_at(item, "kind"), text_at(item, "metadata", "name")
            for path, text in _placeholders(
                item, f"{kind}/{name} " if kind and name else "Values "
            ):
                used = (it for it in names if f"${{{it}}}" in text or f"${{{it}:json}}" in text)
                places = dict.fromkeys(used, path.replace(" .", " ", 1)) | places
    return places


def _placeholders(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and "${" in value:
        yield path, value
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _placeholders(item, f"{path}[{number}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _placeholders(key, f"{path}.{key}")
            yield from _placeholders(item, f"{path}.{key}")


def _not_used(head: Head, unused: list[str], places: dict[str, str]) -> KubestepError:
    helm = " Unlike helm's, --set only fills placeholders."
    if head.committed is None:
        return KubestepError(
            f"{head.release} is not deployed, so --set needs files, by -f or --values.{helm}"
        )
    hint = helm if head.committed.settings.chart else ""
    if not places:
        return KubestepError(
            f"Revision {head.current} of {head.release} has no substitutions on record, so there "
            f"is no ${{{unused[0]}}} to set.{hint} {_INSTEAD}"
        )
    names = ", ".join(f"${{{name}}}" for name in unused)
    error = KubestepError(f"{head.release} does not use {names}.{hint} It uses these:")
    for name, place in sorted(places.items()):
        error.add_note(f"{name}, in {place}")
    return error
