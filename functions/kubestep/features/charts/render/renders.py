"""A chart's render as it is stored, and the objects and hooks that are read from it.

The text is kept as helm printed it. `PostRender` and the other properties are applied on reading,
so that changing them needs no new render, and a chart's random values stay.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kubestep.features.charts.render.post_render import Patch, patched
from kubestep.features.charts.render.printed import checked, objects_in
from kubestep.features.charts.source.values import Values
from kubestep.inputs.manifest import Declared
from kubestep.model.errors import KubestepError
from kubestep.model.objects.annotations import DELETE, WRITTEN_BY
from kubestep.model.objects.identity import Object, with_annotations
from kubestep.model.objects.kinds import CRD, kind_of
from kubestep.model.stored import Document, Stored
from kubestep.run.hooks import TEST, Hook
from kubestep.store.chart import RELEASE_NAME, RELEASE_NAMESPACE, DeployedChart

_MANAGED_BY = {"app.kubernetes.io/managed-by": "Helm"}


class RenderedHook(Stored):
    """A hook, under the names that helm's JSON gives its parts."""

    name: str | None = None
    path: str = ""
    manifest: str
    events: list[str] = []
    weight: int = 0
    delete_policies: list[str] = []


class Render(Document):
    """What helm printed for one chart and one set of values."""

    revision: int
    """What the templates saw as `.Release.Revision`."""
    manifest: str
    hooks: list[RenderedHook] = []
    crds: str = ""
    """The files in `crds/` of the chart and of its enabled subcharts."""
    warnings: list[str] = []
    is_helms: bool = False
    """True if it is that of Helm's own release, which had the same chart and values."""
    metadata: dict[str, Any] = {}
    defaults: Values = {}
    notes: str = ""
    """The chart's Chart.yaml, values.yaml and NOTES.txt, for Helm's record."""

    @classmethod
    def of(cls, release: dict[str, Any], crds: str, warnings: list[str]) -> "Render":
        """From a release in Helm's JSON, whether helm printed it or stored it."""
        hooks = [
            RenderedHook.model_validate({"name": ""} | {k: v for k, v in hook.items() if v})
            for hook in release.get("hooks") or []
        ]
        chart = release.get("chart") or {}
        return cls(
            revision=release["version"],
            manifest=release.get("manifest") or "",
            hooks=hooks,
            crds=crds,
            warnings=warnings,
            metadata=chart.get("metadata") or {},
            defaults=chart.get("values") or {},
            notes=(release.get("info") or {}).get("notes") or "",
        )


class Options(Stored):
    """The properties that say what is made of a render."""

    create_namespace: bool = True
    skip_crds: bool = False
    skip_hooks: bool = False
    post_render: list[Patch] = []


class StoredChart(Document):
    """The file at `DeployedChart.key`."""

    archive: str
    """The chart's `.tgz`, in base64."""
    values: Values
    """With their secret references in place."""
    resolved_values: Values
    """As they were rendered, by which a rotated secret shows."""
    options: Options
    choices: dict[str, Any]
    """The properties that chose the chart and its options."""
    render: Render
    hooks: list[Hook] = []
    """Those that may run: after `PostRender`, and only the tests under `SkipHooks`."""
    has_masks: bool = False
    """Its revisions mask whatever follows from a secret, which may be nothing."""


class Contents(NamedTuple):
    """A render, read."""

    objects: list[Declared]
    hooks: list[Hook]
    warnings: list[str]


def contents_of(
    render: Render,
    chart: DeployedChart,
    options: Options,
    read_crds: Callable[[str], list[Declared]] = objects_in,
) -> Contents:
    """The objects as `helm install` would write them."""
    crds = [] if options.skip_crds else read_crds(render.crds)
    templated = objects_in(render.manifest)
    hooks, warnings = _hooks_in(render, only_tests=options.skip_hooks)
    everything = [*crds, *templated, *(Declared(hook.object, hook.path) for hook in hooks)]
    results = patched([each.obj for each in everything], options.post_render, chart.namespace)
    everything = [checked(obj, at) for obj, (_, at) in zip(results, everything, strict=True)]
    first_hook = len(crds) + len(templated)
    objects = [Declared(as_bundled(obj, chart), at) for obj, at in everything[: len(crds)]]
    objects += [
        Declared(as_helms(obj, chart), at) for obj, at in everything[len(crds) : first_hook]
    ]
    hooks = [
        hook.model_copy(update={"object": each.obj})
        for hook, each in zip(hooks, everything[first_hook:], strict=True)
    ]
    return Contents(objects, hooks, [*render.warnings, *warnings])


def as_bundled(obj: Object, chart: DeployedChart) -> Object:
    """An object of `crds/` as it is declared. A CRD says which chart it came with."""
    writer = {WRITTEN_BY: f"{chart.name}@{chart.version}"} if kind_of(obj) == CRD else {}
    return with_annotations(obj, {DELETE: "keep"} | writer)


def as_helms(obj: Object, chart: DeployedChart) -> Object:
    """The object with the label and annotations that Helm adds, which other tools rely on."""
    metadata = obj["metadata"] | {"labels": (obj["metadata"].get("labels") or {}) | _MANAGED_BY}
    names = {RELEASE_NAME: chart.release, RELEASE_NAMESPACE: chart.namespace}
    return with_annotations(obj | {"metadata": metadata}, names)


def _hooks_in(render: Render, *, only_tests: bool) -> tuple[list[Hook], list[str]]:
    """As under Helm, a test that cannot be read stops no deploy."""
    hooks, warnings = [], []
    for hook in render.hooks:
        events = [event for event in hook.events if event == TEST or not only_tests]
        try:
            objects = objects_in(hook.manifest, hook.path) if events else []
        except KubestepError:
            if events != [TEST]:
                raise
            warnings.append(f"The test in {hook.path} is left out, since it is no valid object.")
            continue
        terms = hook.model_dump(include={"weight", "delete_policies", "path"})
        items = [
            Hook(object=it.obj, events=events, helms_name=hook.name, **terms) for it in objects
        ]
        # Helm creates all of a List before it waits, so a Job may come ahead of what it needs.
        hooks += sorted(items, key=lambda item: item.is_awaited)
    return hooks, warnings
