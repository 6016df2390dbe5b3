"""Render's part for a chart that is deployed: makes the run's target of it.

The render is stored before the target is, and the first one to be stored wins. So a step that is
repeated arrives at the same objects, however random the templates are.
"""

import base64
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

from kubestep.engine.decide.other_releases import OtherReleases
from kubestep.engine.harness.records import Records
from kubestep.engine.harness.run import Run
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.features.charts import helm_records, warnings
from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.hooks.checks import check_hooks
from kubestep.features.charts.hooks.declared import Located, last_copies, lasting_hooks
from kubestep.features.charts.hooks.placement import operation_on
from kubestep.features.charts.render.command import Access
from kubestep.features.charts.render.renders import Render, StoredChart
from kubestep.features.charts.render.request import RenderRequest
from kubestep.features.charts.secrets.decoys import DiscreetRenderer
from kubestep.features.charts.source.archives import api_versions_in, files_of, has_templates
from kubestep.features.charts.takeover import Meeting, leftovers, meeting_helm
from kubestep.features.plans.siblings import Siblings
from kubestep.model.errors import AccessError, KubestepError, TransientError
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.ownership import Ownership, is_terminating
from kubestep.model.secrets.redaction import secret_values
from kubestep.run.hooks import Hook, hooks_due
from kubestep.run.spec import Leg
from kubestep.store.bucket import Store
from kubestep.store.chart import is_templated, namespace_for
from kubestep.store.record import Entry


class Renderer:
    """Carries out one run's render request."""

    def __init__(
        self,
        request: RenderRequest,
        store: Store,
        run: Run,
        records: Records,
        others: OtherReleases,
        driver: ChartDriver,
        scrubber: Scrubber,
    ) -> None:
        self._store, self._run, self._records, self._others = store, run, records, others
        self._driver, self._scrubber = driver, scrubber
        self._request, self._chart = request, request.chart
        self._warnings = [*request.target.warnings, *request.warnings]
        self._files = files_of(base64.b64decode(request.archive))

    def prepare(self) -> Leg:
        """Stores the chart and the target. Returns the forward leg, with what it has found out."""
        request, chart, keys = self._request, self._chart, self._run.keys
        meeting = meeting_helm(self._run, self._driver, request.predecessor)
        leg, warns = meeting.leg, not (request.render or meeting.leg.rights.undoes)
        # What does not depend on the render is read while helm works.
        with ThreadPoolExecutor(1) as beside:
            beside.submit(self._look_kinds_up)
            namespace = beside.submit(self._namespace)
            shared = beside.submit(self._of_a_shared_name) if warns else None
            known = request.render or self._store.find(keys.render, Render)
            rendered = known or self._rendered(meeting)
            first = None if known else beside.submit(self._store.write_once, keys.render, rendered)
            own, hooks, secrets = self._read(rendered, meeting, namespace)
        if first and first.result() != rendered:
            raise TransientError("An earlier try of this step has rendered the chart meanwhile.")
        if meeting.from_helm:
            inputs = chart.inputs if rendered.is_helms else ""
            leg.chart_before = chart.model_copy(update={"inputs": inputs})
        self._refuse_if_emptied(own, leg)
        key = self._run.spec.siblings
        siblings = self._store.read(key, Siblings) if key else Siblings()
        check_hooks(hooks, own, leg, self._driver, siblings)
        if shared:
            self._warnings += shared.result()
            self._warn(meeting, rendered, own, hooks)
        self._store_target(rendered, own, hooks, secrets)
        return leg

    def _store_target(
        self, rendered: Render, own: dict[Identity, Located], hooks: list[Hook], secrets: set[str]
    ) -> None:
        request, keys = self._request, self._run.keys
        stored = StoredChart(
            archive=request.archive,
            values=request.values,
            resolved_values=request.resolved_values,
            options=request.options,
            choices=request.choices,
            render=rendered,
            hooks=hooks,
            has_masks=True,
        )
        target = request.target.model_copy()
        target.entries = [*(each.entry for each in own.values()), *target.entries]
        target.locations = [*(each.location for each in own.values()), *target.locations]
        target.secrets, target.warnings = sorted({*target.secrets, *secrets}), self._warnings
        target.hooks = [hook.model_dump() for hook in hooks]
        target.kinds = self._driver.built_in_kinds()
        self._store.write_all({keys.chart: stored, keys.target: target})

    def _look_kinds_up(self) -> None:
        """Asks for the kinds that the render is likely to have, so that the answers are at hand."""
        self._placed([entry.object for entry in self._records.base.entries])
        self._driver.discover(api_versions_in(self._files))

    def _of_a_shared_name(self) -> list[str]:
        return warnings.of_a_shared_name(self._store, self._run.spec, self._chart)

    def _read(
        self, rendered: Render, meeting: Meeting, namespace: Future[dict[Identity, Located]]
    ) -> tuple[dict[Identity, Located], list[Hook], set[str]]:
        """Returns what the release declares for the chart, its hooks, and every secret text."""
        former = self._records.base.secrets
        contents, entries, secrets = self._renderer.read(rendered, self._request.secrets, former)
        self._scrubber.conceal(secrets)
        self._warnings += contents.warnings
        objects = [entry.object for entry in (*entries, *self._request.target.entries)]
        for obj in objects:
            self._scrubber.conceal(secret_values(obj))
        placed, first_hook = self._placed(objects), len(contents.objects)
        own: dict[Identity, Located] = {}
        for obj, entry, (_, location) in zip(placed, entries, contents.objects, strict=False):
            if (twin := own.get(Identity.of(obj))) and twin.entry.object != entry.object:
                self._warnings.append(
                    f"{Identity.of(obj)} is printed twice, differently. {location} counts."
                )
            own[Identity.of(obj)] = Located(entry, location)
        hooks = [
            (hook.model_copy(update={"object": obj}), entry)
            for hook, obj, entry in zip(
                contents.hooks, placed[first_hook:], entries[first_hook:], strict=False
            )
        ]
        copies = last_copies(hooks, set(own), rendered.revision, self._chart)
        own |= self._carried_over(rendered, meeting, set(map(Identity.of, placed)), set(own))
        own |= {identity: copy for identity, copy in copies.items() if identity in own}
        # The release has it only while nothing else declares it, whose version it would undo.
        if Identity.of(namespace_for(self._chart)) not in {*own, *map(Identity.of, placed)}:
            own |= namespace.result()
        return own, [hook for hook, _ in hooks], secrets

    def _carried_over(
        self, rendered: Render, meeting: Meeting, printed: set[Identity], plain: set[Identity]
    ) -> dict[Identity, Located]:
        """Returns what was a plain object and is now only a hook, and what Helm has left over."""
        given = set(
            map(Identity.of, self._placed([e.object for e in self._request.target.entries]))
        )
        hooks = set(map(Identity.of, self._placed(lasting_hooks(rendered)))) - plain - given
        helms = leftovers(meeting.from_helm, printed - hooks, self._chart, self._driver)
        if dropped := ", ".join(str(it) for it in helms if it not in hooks):
            self._warnings.append(
                f"The chart no longer has {dropped}. The next update prunes them."
            )
        carried = {i: Located(Entry(object=obj), "Helm's release") for i, obj in helms.items()}
        for identity in sorted(hooks):
            if earlier := self._earlier_declaration(identity):
                entry = Entry(object=earlier.object, references=earlier.references)
                carried[identity] = Located(entry, "A hook of the chart")
        return carried

    def _earlier_declaration(self, identity: Identity) -> Entry | None:
        history = self._records.history()
        versions = [history.undone_to.get(identity), history.committed.get(identity)]
        if self._request.predecessor and self._run.spec.base is None:
            versions += [entry for _, entry in self._others.committed_in_stack(identity)]
        return next((it for it in versions if it and is_templated(it.object, self._chart)), None)

    def _refuse_if_emptied(self, own: dict[Identity, Located], leg: Leg) -> None:
        """Values may switch a chart off, but a chart that has lost its templates is damaged."""
        base = self._records.base
        if not (before := base.settings.chart) or leg.rights.undoes or has_templates(self._files):
            return
        lost = [e for e in base.entries if is_templated(e.object, before) and e.identity not in own]
        if lost and not self._is_umbrella(before.key):
            raise KubestepError(
                f"Chart {self._chart.source} has no file in templates/, so {lost[0].identity} and "
                "all else that came from there would be pruned. Is that folder missing, or named "
                "in .helmignore? If this is meant, add a template that holds only a comment."
            )

    def _is_umbrella(self, earlier_key: str) -> bool:
        """True if the chart's templates are all its subcharts', and were so before."""
        archive = self._store.read(earlier_key, StoredChart).archive
        had_own = archive and has_templates(files_of(base64.b64decode(archive)))
        return has_templates(self._files, in_subcharts=True) and not had_own

    def _warn(
        self, meeting: Meeting, rendered: Render, own: dict[Identity, Located], hooks: list[Hook]
    ) -> None:
        request, leg, driver = self._request, meeting.leg, self._driver
        if request.predecessor or (meeting.from_helm and not rendered.is_helms):
            due = hooks_due(operation_on(leg), hooks).values()
            objects = [it.entry.object for it in own.values()]
            objects += [hook.object for each in due for hook in each]
            self._warnings += warnings.of_generated_values(
                driver, self._placed(objects), lambda: self._rendered_again(rendered)
            )
        elif leg.settings.take_ownership and not (
            meeting.newest_number or leg.settings.shared_with_tools
        ):
            self._warnings += warnings.of_a_similar_release(driver, self._chart)

    def _rendered_again(self, first: Render) -> list[Object]:
        objects, hooks, _ = self._renderer.templates_again(first, self._request.resolved_values)
        return self._placed([*(each.obj for each in objects), *(hook.object for hook in hooks)])

    @cached_property
    def _renderer(self) -> DiscreetRenderer:
        request, cluster = self._request, self._run.spec.cluster
        access = Access(cluster.endpoint, cluster.ca_pem, cluster.version, self._driver.token())
        return DiscreetRenderer(self._chart, self._files, request.values, request.options, access)

    def _rendered(self, meeting: Meeting) -> Render:
        """Helm's own render is taken where it has the same inputs, so that nothing restarts."""
        request, from_helm = self._request, meeting.from_helm
        earlier = max(meeting.newest_number, request.earlier) if request.predecessor else 0
        earlier = helm_records.number_of(from_helm[-1]) if from_helm else earlier
        release, crds, warnings = self._renderer.render(request.resolved_values, earlier)
        rendered = Render.of(release, crds, warnings)
        if from_helm and helm_records.is_deployed(from_helm[-1]):
            helms = helm_records.release_in(from_helm[-1])
            if helm_records.is_same_deploy(helms, release):
                rendered = Render.of(helms, crds, warnings).model_copy(update={"is_helms": True})
        return rendered

    def _placed(self, objects: list[Object]) -> list[Object]:
        known = {*self._records.base.by_identity(), *self._records.unfinished.by_identity()}
        return self._driver.place(objects, self._chart.namespace, known)

    def _namespace(self) -> dict[Identity, Located]:
        """Returns the Namespace of `CreateNamespace`, if it is missing or the release's alone."""
        wanted = namespace_for(self._chart)
        identity = Identity.of(wanted)
        declared = {identity: Located(Entry(object=wanted), "CreateNamespace")}
        if self._request.options.create_namespace:
            # A role that is confined to the Namespace may not read it.
            with suppress(AccessError):
                live = self._driver.find(wanted)
                if live is None or is_terminating(live):
                    return declared
                before = self._records.base.by_identity().get(identity)
                is_alone = Ownership.of(live).claims == [self._run.release]
                return declared if is_alone and before and before.object == wanted else {}
        return {}
