"""Reads a request's properties and manifests into a target.

Begin does this before it takes the lock, so bad input never stops a run in progress.
"""

import hashlib
import json
from typing import TYPE_CHECKING

from kubestep import settings
from kubestep.engine.requests.files import download
from kubestep.features.addons.declare import read_addons
from kubestep.features.aws_cdk.properties import with_contents
from kubestep.features.charts.source import archives
from kubestep.features.secrets.fetch import resolve_secrets
from kubestep.inputs.manifest import MAX_MANIFEST_BYTES, Declared, Source, read_manifest
from kubestep.inputs.properties.resources import ChartProperties, Properties
from kubestep.inputs.request import Request
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import ADDON_GROUP, Identity, Object
from kubestep.model.objects.kinds import SECRET, kind_of
from kubestep.model.objects.lookup import mapping_at
from kubestep.model.secrets.redaction import secret_values
from kubestep.model.secrets.references import OPENING
from kubestep.run.spec import Cluster
from kubestep.run.stored_secrets import references_of
from kubestep.store.chart import DeployedChart
from kubestep.store.record import Entry, OutputSource, Settings, Target

if TYPE_CHECKING:
    from kubestep.features.charts.render.request import RenderRequest

_LARGEST_SAFE_PROPERTIES = 400_000
_TOO_LARGE = f"the manifests pass the limit of {MAX_MANIFEST_BYTES >> 20} MiB."


def target_of(
    request: Request,
    properties: Properties,
    sources: list[Source],
    cluster: Cluster,
    render_request: "RenderRequest | None" = None,
) -> Target:
    """Returns the declared objects and add-ons, with their secrets resolved. Render adds more."""
    declared: list[Declared] = []
    warnings: list[str] = []
    if sources:
        used = render_request.substituted if render_request else []
        declared, warnings = read_manifest(sources, properties.substitutions, used)
    if request.caller is None and any(_is_inline_secret(*each) for each in declared):
        warnings.append(
            "The execution's input holds a Secret, and Step Functions keeps inputs. "
            "Send manifests with Secrets by ManifestS3Uri."
        )
    if request.caller and (size := len(json.dumps(request.properties))) > _LARGEST_SAFE_PROPERTIES:
        warnings.append(
            f"The properties take {size // 1000} kB. Past about 500 kB this resource can never be "
            "updated, since an Update carries them twice and Lambda takes 1 MB. Move the manifest "
            "to ManifestS3Uri."
        )
    for obj, location in declared:
        if Identity.of(obj).group == ADDON_GROUP:
            raise KubestepError(f"{location}: an add-on belongs in Addons, not in a manifest.")
    addons = read_addons(request.resource_type, properties, auto_mode=cluster.auto_mode)
    unresolved = addons.objects + declared
    declared, values = resolve_secrets(unresolved, settings.secret_prefix())
    secrets = set(values.values())
    target = Target(
        settings=settings_of(properties, render_request.chart if render_request else None),
        entries=[
            _entry(it.obj, was.obj, values) for it, was in zip(declared, unresolved, strict=True)
        ],
        locations=[each.location for each in declared],
        secrets=sorted(secrets.union(render_request.secrets if render_request else ())),
        warnings=warnings + addons.warnings,
    )
    return with_contents(target, properties)


def _entry(obj: Object, unresolved: Object, values: dict[str, str]) -> Entry:
    has_references = bool(values) and obj != unresolved
    return Entry(
        object=obj, references=references_of(unresolved, values) if has_references else None
    )


def _is_inline_secret(obj: Object, location: str) -> bool:
    """True if any value of an inline Secret is written out, and not a reference."""
    if kind_of(obj) != SECRET or not location.startswith("Manifest"):
        return False
    fields = (
        (field, item) for field in ("data", "stringData") for item in mapping_at(obj, field).items()
    )
    each_value = (
        secret_values(obj | {"data": {}, "stringData": {}, field: dict([item])})
        for field, item in fields
    )
    return any(forms and not any(OPENING in form for form in forms) for forms in each_value)


def settings_of(properties: Properties, chart: DeployedChart | None) -> Settings:
    """Returns those of the properties that later runs act on."""
    names = Settings.model_fields.keys() - {"outputs", "readiness", "chart"}
    outputs = {
        name: OutputSource(object=output.object, json_path=output.json_path)
        for name, output in properties.outputs.items()
    }
    readiness = {
        kind: rule.model_dump(by_alias=True, exclude_none=True)
        for kind, rule in properties.readiness.items()
    }
    plain = {name: getattr(properties, name) for name in names if hasattr(properties, name)}
    return Settings(outputs=outputs, readiness=readiness, chart=chart, **plain)


def sources_of(properties: Properties) -> list[Source]:
    """Returns the inline manifest and the files in S3, in order."""
    sources = [Source("Manifest", properties.manifest)] if properties.manifest else []
    for uri in properties.manifest_s3_uris:
        room = MAX_MANIFEST_BYTES - sum(len(source.content) for source in sources)
        sources.append(Source(str(uri), download(uri, room, _TOO_LARGE)))
    return sources


def chart_asset_of(properties: Properties) -> list[Source]:
    """Returns the file at ChartAssetURL, if there is one."""
    uris = properties.chart_assets if isinstance(properties, ChartProperties) else []
    return [
        Source(str(uri), download(uri, archives.MAX_CHART_BYTES, archives.TOO_LARGE))
        for uri in uris
    ]


def values_of(properties: Properties) -> list[str | Source]:
    """Returns the documents of Values, with each s3:// address replaced by its file."""
    documents = properties.value_documents if isinstance(properties, ChartProperties) else []
    too_large = f"the values pass the limit of {MAX_MANIFEST_BYTES >> 20} MiB."
    return [
        it if isinstance(it, str) else Source(str(it), download(it, MAX_MANIFEST_BYTES, too_large))
        for it in documents
    ]


def digests_of(sources: list[Source]) -> dict[str, str]:
    """Returns a digest of each file, since those can change while the properties stay."""
    return {
        source.name: hashlib.sha256(source.content).hexdigest()[:32]
        for source in sources
        if isinstance(source.content, bytes)
    }
