import pytest

from tests.objects import (
    cluster_role,
    config_map,
    job,
    make,
    namespace_named,
    service,
    storage_class,
    volume_claim,
    widget,
    widget_crd,
)
from tests.ordering.releases import (
    GROUP,
    addon,
    after,
    api_service,
    backend,
    binding,
    deletion_depths,
    policy,
    policy_binding,
    web,
    webhook,
)

SERVICE, CONTROLLER = backend()
INGRESS = make("networking.k8s.io/v1", "Ingress", "web", "shop")
WIDGET = widget(GROUP, "a", "shop")
SETTINGS = config_map("settings", "shop")

IN_TURN = {
    "Ingress, controller, its rights": [
        INGRESS,
        CONTROLLER,
        binding(cluster_role("a")),
        cluster_role("a"),
    ],
    "load balancer": [service("hook", "hooks", type="LoadBalancer"), CONTROLLER],
    "custom resource, operator, CRD": [WIDGET, CONTROLLER, widget_crd(GROUP)],
    "disruption budget": [make("policy/v1", "PodDisruptionBudget", "web", "shop"), web()],
    "webhook": [WIDGET, webhook(), CONTROLLER, SERVICE],
    "APIService": [WIDGET, api_service(), CONTROLLER, SERVICE],
    "policy": [policy_binding(), policy(), SETTINGS],
    "storage": [web(), volume_claim("a", "shop", storageClassName="a"), storage_class("a")],
    "the last of all": [SETTINGS, widget_crd(GROUP), namespace_named("other"), addon("vpc-cni")],
    "depends-on": [after(web(), "Job/migrate"), job("migrate", "shop")],
    "an app, its database, the operator": [after(web(), "Widget/a"), WIDGET, CONTROLLER],
    "an add-on with a dependency": [after(addon("a"), "ConfigMap/shop/settings"), SETTINGS],
}


@pytest.mark.parametrize("objects", IN_TURN.values(), ids=IN_TURN)
def test_objects_are_deleted_in_turn(objects):
    assert deletion_depths(objects[::-1])[::-1] == list(range(len(objects)))


def test_unrelated_objects_of_one_stage_are_deleted_in_parallel():
    assert deletion_depths([INGRESS, WIDGET, web(), CONTROLLER]) == [0, 0, 1, 1]


def test_cycle_does_not_stop_deletion_or_upset_the_rest():
    loop = [after(job("a", "shop"), "Job/b"), after(job("b", "shop"), "Job/a")]
    assert deletion_depths([INGRESS, *loop, namespace_named("shop")]) == [0, 1, 1, 2]


def test_ambiguous_or_malformed_dependency_does_not_stop_deletion():
    twins = [make(f"{group}/v1", "Cluster", "db", "shop") for group in ("a.test", "b.test")]
    assert deletion_depths([*twins, after(web(), "Cluster/db", "nonsense")]) == [0, 0, 1]
