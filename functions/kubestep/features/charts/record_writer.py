"""Keeps Helm's record of a release true, so that `helm list`, `get` and `test` work on it.

It is the last thing that a leg does, and goes by what the record holds. So it can be repeated, and
it mends a record that someone has deleted or added to.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kubestep import settings
from kubestep.engine.harness.records import Records
from kubestep.engine.harness.reporter import Reporter
from kubestep.engine.harness.run import Run
from kubestep.features.charts import helm_records
from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.helm_records import HelmRecord
from kubestep.features.charts.render.renders import StoredChart
from kubestep.features.charts.warnings import of_a_shared_name
from kubestep.model.errors import KubestepError, SkippableError, SupersededError, TransientError
from kubestep.model.objects.identity import Identity, Object, with_annotations
from kubestep.model.stored import digest_of
from kubestep.run.hooks import OWNER, TEST, Hook
from kubestep.store.bucket import Store
from kubestep.store.chart import DeployedChart, is_templated

_KEEP = {"helm.sh/resource-policy": "keep"}
_PATIENCE = 5.0


class RecordWriter:
    """One leg's work on Helm's record, as an item of the Hook step."""

    def __init__(
        self, store: Store, run: Run, records: Records, driver: ChartDriver, reporter: Reporter
    ) -> None:
        self._store, self._run, self._records, self._driver = store, run, records, driver
        self._leg, self._reporter = run.leg, reporter

    @property
    def identity(self) -> Identity:
        """The name under which a warning is reported."""
        chart = self._leg.settings.chart or self._leg.chart_before
        assert chart is not None
        return helm_records.identity_of(chart)

    def attempt(self) -> None:
        """Writes the record. Whatever stops that is only a warning, since the objects are right."""
        try:
            for left in self._left_behind():
                self._withdraw(left)
            if chart := self._leg.chart_after:
                self._publish(chart)
        except SupersededError:
            raise
        except (KubestepError, TransientError) as error:
            warning = f"could not be updated, so `helm list` and `helm get` may be wrong: {error}"
            raise SkippableError(warning, _PATIENCE) from None

    def _left_behind(self) -> list[DeployedChart]:
        leg, base = self._leg, self._run.spec.base
        charts = (base.settings.chart if base else None, leg.chart_before, leg.settings.chart)
        left = {chart.helm_release: chart for chart in charts if chart}
        left.pop(leg.chart_after.helm_release if leg.chart_after else "", None)
        return list(left.values())

    def _withdraw(self, chart: DeployedChart) -> None:
        """Deletes this resource's revisions, and with the software Helm's own too.

        If any are left, the newest is the deployed one again.
        """
        record = self._driver.helm_record(chart, is_needed=False)
        doomed, rights = record.revisions_of(self._run.release), self._leg.rights
        keeps_software = rights.undoes or rights.prunes not in ("all", "as set")
        if self._leg.chart_before and not (keeps_software or record.markers):
            doomed += record.revisions_of(None)
        for secret in doomed:
            self._driver.delete(secret)
        rest = [secret for secret in record.secrets if secret not in doomed]
        if doomed and rest and helm_records.status_of(rest[-1]) == "superseded":
            self._driver.amend(rest[-1], helm_records.with_status(rest[-1], "deployed"))

    def _publish(self, chart: DeployedChart) -> None:
        keys = self._run.keys
        key = keys.chart if self._leg.target == keys.target else chart.key
        with ThreadPoolExecutor(1) as beside:
            stored = beside.submit(self._store.read, key, StoredChart)
            record = self._driver.helm_record(chart, is_needed=True)
            # A status is part of the packed revision, so these are packed anew meanwhile.
            superseding = {
                it["metadata"]["name"]: beside.submit(helm_records.with_status, it, "superseded")
                for it in filter(helm_records.is_deployed, record.secrets)
            }
            earlier = self._write(chart, self._manifest(chart), stored.result(), record)
        surplus = max(len(earlier) + 1 - settings.revisions_kept(), 0)
        for secret in earlier[:surplus]:
            self._driver.delete(secret)
        for secret in filter(helm_records.is_deployed, earlier[surplus:]):
            self._driver.amend(secret, superseding[secret["metadata"]["name"]].result())

    def _manifest(self, chart: DeployedChart) -> str:
        """Unless the release is Helm's too, its `uninstall` must keep every object."""
        staying = (entry.object for entry in self._records.staying().values())
        objects = [obj for obj in staying if is_templated(obj, chart)]
        if not self._leg.settings.shared_with_tools:
            objects = [with_annotations(obj, _KEEP) for obj in objects]
        return "".join(f"---\n{_yaml(obj)}" for obj in objects)

    def _write(
        self, chart: DeployedChart, manifest: str, stored: StoredChart, record: HelmRecord
    ) -> list[Object]:
        """Writes the leg's revision, unless it is there. Returns those that it supersedes."""
        release = _release(
            chart, stored, manifest, is_helms_too=self._leg.settings.shared_with_tools
        )
        owner, content = self._run.release, digest_of(release)
        if record.is_moving:
            marker = record.secrets[-1]
            if not helm_records.holds(marker, content):
                self._driver.amend(marker, helm_records.filled(marker, release, content))
            return []
        if record.is_written_by(owner, content):
            return record.secrets[:-1]
        release["info"] |= self._news(record)
        number = max(record.newest_number + 1, stored.render.revision)
        self._driver.write(helm_records.revision_secret(release, number, owner, content), None)
        if record.secrets and self._leg.chart_before is None:
            # Of two resources that are created side by side, Render sees neither.
            self._reporter.report.warnings += of_a_shared_name(self._store, self._run.spec, chart)
        return record.secrets

    def _news(self, record: HelmRecord) -> dict[str, str]:
        now = helm_records.timestamp(time.time())
        first = record.secrets[0]["metadata"]["creationTimestamp"] if record.secrets else now
        what = "Put back" if self._leg.rights.undoes else "Deployed"
        description = f"{what} by kubestep, as {self._run.release}"
        return {"description": description, "first_deployed": first, "last_deployed": now}


def _release(
    chart: DeployedChart, stored: StoredChart, manifest: str, *, is_helms_too: bool
) -> dict[str, Any]:
    """Returns a revision in Helm's JSON, without its number and times.

    Unless the release `is_helms_too`, Helm's `uninstall` must harm nothing. So the only hooks are
    the tests.
    """
    render = stored.render
    metadata = render.metadata or {"name": chart.name, "version": chart.version, "apiVersion": "v2"}
    return {
        "name": chart.release,
        "namespace": chart.namespace,
        "info": {"notes": render.notes},
        "chart": {"metadata": metadata, "values": render.defaults},
        "config": stored.values,
        "manifest": manifest,
        "hooks": list(_hooks(chart, stored.hooks, only_tests=not is_helms_too)),
        # Under server-side apply, Helm 4's upgrade would stop at each field of kubestep's.
        "apply_method": "csa",
    }


def _hooks(chart: DeployedChart, hooks: list[Hook], *, only_tests: bool) -> Iterator[Object]:
    for hook in hooks:
        if TEST in hook.events or not only_tests:
            yield {
                "name": hook.identity.name,
                "kind": hook.identity.kind,
                "path": hook.path,
                # By this mark, kubestep knows the object when it runs the same hook.
                "manifest": _yaml(with_annotations(hook.object, {OWNER: chart.helm_release})),
                "events": [TEST] if only_tests else hook.events,
                "weight": hook.weight,
                "delete_policies": hook.delete_policies,
            }


def _yaml(obj: Object) -> str:
    # yaml is slow to load, and only the step's last phase needs it.
    from kubestep.inputs.manifest.yaml_writer import yaml_of

    return yaml_of([obj])
