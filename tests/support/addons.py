"""A cluster of a test's own, seen through boto3 as its operator would see it."""

import json
from contextlib import contextmanager

from kubestep.inputs.properties.types import ADDONS_TYPE, MANIFEST_TYPE
from tests.support.app import App

ROLE = "arn:aws:iam::123456789012:role/addon"
OTHER_ROLE = "arn:aws:iam::123456789012:role/other"
OLD, DEFAULT, NEWER, LATEST = ("v1.9.3-eksbuild.20", *(f"v1.11.4-eksbuild.{n}" for n in (2, 9, 11)))
"""Versions of coredns."""


def coredns(configuration=None, **properties):
    """The value of `Addons` for coredns alone."""
    if configuration is not None:
        properties["ConfigurationValues"] = json.dumps(configuration)
    return {"coredns": properties}


class Site:
    def __init__(self, sandbox, stack, cluster):
        self.sandbox, self.stack, self.cluster = sandbox, stack, cluster
        self.addons, self.eks = cluster.addons, sandbox.client("eks")
        self.addons.seconds = 0.05
        self.wait_for = sandbox.kube.wait_for

    def resource(self, logical_id="App", type=MANIFEST_TYPE, stack=None):
        stack = stack or self.stack
        return App(self.sandbox, stack, cluster=self.cluster.name, logical_id=logical_id, type=type)

    def defaults(self, logical_id="Addons"):
        return self.resource(logical_id, ADDONS_TYPE)

    def call(self, operation, name="coredns", **request):
        return getattr(self.eks, operation)(
            clusterName=self.cluster.name, addonName=name, **request
        )

    def names(self):
        return self.eks.list_addons(clusterName=self.cluster.name)["addons"]

    def get(self, name="coredns"):
        return self.call("describe_addon", name)["addon"]

    def settled(self, name="coredns"):
        self.wait_for(lambda: not self.get(name)["status"].endswith("ING"))
        return self.get(name)

    def install(self, name="coredns", **request):
        """An add-on that someone else made."""
        self.call("create_addon", name, **{"resolveConflicts": "OVERWRITE"} | request)
        return self.settled(name)

    def state(self, name="coredns"):
        addon = self.get(name)
        return addon["addonVersion"], json.loads(addon.get("configurationValues", "{}"))

    def tags(self, name="coredns"):
        tags = self.get(name).get("tags", {})
        return {key: value for key, value in tags.items() if not key.startswith("kubestep.io/")}

    def claims(self, name="coredns"):
        tags = self.get(name).get("tags", {})
        return sorted(v.split()[1] for k, v in tags.items() if k.startswith("kubestep.io/claim/"))

    def upgrade_cluster(self):
        self.cluster.version = f"1.{int(self.cluster.version.split('.')[1]) + 1}"

    @contextmanager
    def writes(self):
        """The names of the handlers' writes to EKS, filled in when the block ends."""
        names = []
        with self.sandbox.intercept() as calls:
            yield names
        names += [call.operation for call in calls if call.service == "eks" and call.is_write]

    @contextmanager
    def before_the_release_of(self, version):
        catalog = self.sandbox.eks.catalog
        unreleased = catalog.exactly("coredns", version)
        catalog.versions.remove(unreleased)
        try:
            yield
        finally:
            catalog.versions.append(unreleased)
