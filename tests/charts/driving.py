"""Drives one chart's resource from outside, and reads what its hooks did from the audit log."""

import json
import re
from contextlib import contextmanager

from kubestep.features.charts.source.archives import content_digest
from kubestep.inputs.properties.types import CHART_TYPE
from tests.charts.building import tgz
from tests.objects import manifest
from tests.support.app import App

_OBJECT = re.compile(r"/(?P<plural>\w+)/(?P<name>[^/?]+)(?:\?|$)")


class ChartApp(App):
    """A request takes the chart's files, then the manifest's objects, then other properties."""

    def __init__(self, sandbox, stack, namespace, logical_id="App"):
        super().__init__(sandbox, stack, namespace, logical_id=logical_id, type=CHART_TYPE)

    def properties(self, files=None, *objects, **more):
        given = {"ClusterName": self.cluster, "Namespace": self.namespace}
        if files:
            name = f"{content_digest(files)}.tgz"
            given["ChartAssetURL"] = self.sandbox.upload(tgz(files), name)
        if objects:
            given["Manifest"] = manifest(*objects)
        if isinstance(more.get("Values"), dict):
            more["Values"] = json.dumps(more["Values"])
        return given | more

    def plan(self, *contents, **more):
        return self.by_hand("plan", type=CHART_TYPE, properties=self.properties(*contents, **more))

    def data(self, name="settings"):
        return self.get("ConfigMap", name)["data"]


@contextmanager
def deeds(sandbox, with_record=False):
    """What the handlers created and deleted, in order, as `+jobs/migrate` and `-jobs/migrate`."""
    done = []
    with sandbox.cluster_requests() as requests:
        yield done
    for request in requests.writes:
        sign = "+" if request.code == 201 else "-" if request.verb == "delete" else None
        if sign and request.code < 300 and (match := _OBJECT.search(request.uri)):
            if not with_record and match["name"].startswith("sh.helm.release."):
                continue
            done.append(f"{sign}{match['plural']}/{match['name']}")
