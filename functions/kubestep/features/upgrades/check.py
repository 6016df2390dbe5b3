"""Render's part for a plan of an upgrade: checks the current revision's chart, APIs and add-ons."""

from kubestep.engine.harness.records import Records
from kubestep.features.addons.api import Api as EksApi
from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.render.renders import StoredChart
from kubestep.features.upgrades.addons import check_addons
from kubestep.features.upgrades.apis import check_apis
from kubestep.features.upgrades.charts import ChartCheck
from kubestep.features.upgrades.findings import IS_OLDER, minor_of
from kubestep.features.upgrades.server import Server
from kubestep.kube.client.api import Api
from kubestep.kube.client.discovery import Discovery
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import ADDON_GROUP
from kubestep.run.driver import Context
from kubestep.run.plan import Result
from kubestep.store.bucket import Store


def check_upgrade(then: str, store: Store, records: Records, context: Context) -> list[Result]:
    """Returns what would break or change at Kubernetes `then`, and what nobody can say."""
    cluster, revision = context.cluster, records.base
    if minor_of(then) < minor_of(cluster.version):
        raise KubestepError(f"{cluster.name} has Kubernetes {cluster.version}. {IS_OLDER}")
    if records.head.unfinished:
        raise KubestepError("A run is in progress, or was interrupted and needs `reconcile`.")
    driver = ChartDriver(context)
    server = Server(cluster, driver.token())
    addons = [it for it in revision.entries if it.identity.group == ADDON_GROUP]
    objects = [it.object for it in revision.entries if it.identity.group != ADDON_GROUP]
    found = list(check_addons(addons, EksApi(context), then)) if addons else []
    if chart := revision.settings.chart:
        of_chart = ChartCheck(chart, store.read(chart.key, StoredChart), revision, driver)
        found += of_chart.check(cluster, server, then)
        objects += of_chart.objects
    found += check_apis(
        objects, Discovery(Api(context), context.served), server, cluster.version, then
    )
    # A plan has one result for an object, and the last is the gravest.
    return list({finding.identity: finding for finding in found}.values())
