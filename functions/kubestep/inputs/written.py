"""A revision's manifests and values as they were written, with the substitutions that filled them.

A revision's objects no longer show where a placeholder stood. With these, `kubestep apply --set`
can change one substitution and keep the others, though the manifest is in nobody's hands.
"""

import base64
from collections.abc import Iterable, Mapping
from typing import Any, Self

from kubestep.model.stored import Document, Stored

ADDON_PROPERTIES = ("Addons", "Tags", "Fargate", "KubernetesVersion")


class Text(Stored):
    """One manifest or one document of values."""

    name: str
    content: str | None = None
    """In base64. None for a file that stays in S3, at the address that is its name."""
    digest: str = ""
    """That of the file in S3 when it was deployed."""

    @classmethod
    def of(cls, source: tuple[str, bytes | str]) -> Self:
        """Returns the text that holds a source's name and content."""
        name, content = source
        data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        # A file's name may be any bytes.
        return cls(
            name=name.encode(errors="replace").decode(), content=base64.b64encode(data).decode()
        )


class Template(Stored):
    """Texts, and the substitutions that were made in them."""

    texts: list[Text] = []
    substitutions: dict[str, str] = {}

    @classmethod
    def of(cls, texts: Iterable[Text], substitutions: Mapping[str, str]) -> Self:
        """Returns the template, which is empty if there is nothing to substitute."""
        return cls(texts=list(texts), substitutions=dict(substitutions)) if substitutions else cls()


class Sources(Document):
    """The file at `Revision.sources`. An `apply` may replace one template and keep the other."""

    manifests: Template = Template()
    values: Template = Template()
    addons: dict[str, Any] = {}
    """The properties that declared the add-ons, which an `apply` has to send again."""

    @classmethod
    def of(cls, resource_type: str, raw: Mapping[str, Any], digests: Mapping[str, str]) -> Self:
        """Returns the sources in a resource's properties. `digests` are of its files in S3."""
        if not raw.get("Substitutions"):
            return cls()
        # Slow to load, and most resources have no substitutions.
        from kubestep.inputs.properties.resources import ChartProperties, S3Uri, parse_properties

        properties = parse_properties(resource_type, raw)

        def template(name: str, documents: Iterable[str | S3Uri | None]) -> Template:
            texts = (
                Text.of((name, each))
                if isinstance(each, str)
                else Text(name=str(each), digest=digests.get(str(each), ""))
                for each in filter(None, documents)
            )
            return Template.of(texts, properties.substitutions)

        values = properties.value_documents if isinstance(properties, ChartProperties) else []
        return cls(
            manifests=template("Manifest", [properties.manifest, *properties.manifest_s3_uris]),
            values=template("Values", values),
            addons={name: raw[name] for name in ADDON_PROPERTIES if name in raw},
        )

    @property
    def is_empty(self) -> bool:
        """True if there is nothing that `--set` could change."""
        return not (self.manifests.texts or self.values.texts)
