import time

import pytest

from tests.objects import (
    annotated,
    config_map,
    deployment,
    manifest,
    namespace_named,
    widget,
    widget_crd,
)

DEPENDS_ON = "kubestep.io/depends-on"


def test_namespace_may_be_listed_after_its_contents(stack, kube, unique):
    objects = manifest(config_map("settings", unique), namespace_named(unique))
    answer = stack.resource("App").create(Manifest=objects)

    assert answer.ok, answer.reason
    assert kube.get("ConfigMap", "settings", unique)
    assert answer.states().count("Apply") == 1


def test_namespace_from_another_resource_is_awaited(sandbox, stack, kube, unique):
    contents = {"Manifest": manifest(config_map("settings", unique))}
    pending = stack.resource("App").send("Create", contents)
    arn = kube.wait_for(lambda: pending.execution_arn)
    kube.wait_for(lambda: "Pause Diff" in sandbox.machine.states(arn))

    assert stack.resource("Home").create(Manifest=manifest(namespace_named(unique))).ok

    assert pending.wait().ok
    assert kube.get("ConfigMap", "settings", unique)


@pytest.mark.parametrize("missing", ["Namespace", "Widget"])
def test_what_nobody_brings_is_an_error_after_two_minutes(sandbox, stack, unique, missing):
    def backdate_the_wait(definition):
        pause, since = definition["States"]["Pause Diff"], time.time() - 120
        backdate = {"Type": "Pass", "Result": since, "ResultPath": "$.progress.waiting_since"}
        definition["States"]["Backdate"] = backdate | {"Next": pause["Next"]}
        pause["Next"] = "Backdate"

    lacking = {"Namespace": config_map("x", unique), "Widget": widget(f"{unique}.test", "x")}
    with sandbox.machine.edited(backdate_the_wait):
        answer = stack.resource("App").create(Manifest=manifest(lacking[missing]))

    cause, _, rest = answer.reason.partition(" Gave up after ")
    assert unique in cause and missing in cause and "Nothing was changed." in rest
    assert answer.states().count("Pause Diff") == 1


def test_custom_resource_may_be_listed_before_its_crd(stack, kube, namespace, unique):
    group = f"{unique}.example.test"
    objects = manifest(widget(group, "first", size=3), widget_crd(group))
    answer = stack.resource("App").create(Manifest=objects, Namespace=namespace)

    assert answer.ok, answer.reason
    assert kube.get(f"Widget.{group}", "first", namespace)["spec"] == {"size": 3}


def test_depends_on_writes_an_object_only_once_the_other_is_ready(sandbox, stack, kube, namespace):
    later = annotated(config_map("later"), {DEPENDS_ON: "Deployment/database"})
    objects = manifest(later, deployment("database", minReadySeconds=1))
    available_at_write = []

    def look(call):
        if call.is_write and call.path.endswith("/configmaps/later"):
            status = kube.get("Deployment", "database", namespace)["status"]
            available_at_write.append(status.get("availableReplicas"))

    with sandbox.intercept(look):
        answer = stack.resource("App").create(Manifest=objects, Namespace=namespace)

    assert answer.ok, answer.reason
    assert available_at_write == [1]


def test_depends_on_cycle_is_refused_and_spelled_out(sandbox, stack, namespace):
    objects = manifest(
        annotated(config_map("a"), {DEPENDS_ON: "ConfigMap/b"}),
        annotated(config_map("b"), {DEPENDS_ON: "ConfigMap/a"}),
    )
    with sandbox.cluster_requests() as requests:
        answer = stack.resource("App").create(Manifest=objects, Namespace=namespace)

    a, b = f"ConfigMap/{namespace}/a", f"ConfigMap/{namespace}/b"
    assert answer.status == "FAILED"
    assert f"{a} -> {b} -> {a}" in answer.reason
    assert requests.writes == []


def test_dependency_of_a_misspelled_kind_says_so(stack, namespace):
    objects = manifest(annotated(config_map("settings"), {DEPENDS_ON: "Deploymnt/db"}))
    answer = stack.resource("App").create(Manifest=objects, Namespace=namespace, TimeoutSeconds=3)

    assert "which does not exist: the cluster serves no kind Deploymnt" in answer.reason


def test_version_that_the_manifests_own_crd_lacks_is_refused_at_once(sandbox, stack, unique):
    group = f"{unique}.example.test"
    objects = manifest(widget_crd(group), widget(group, "one") | {"apiVersion": f"{group}/v1beta1"})
    with sandbox.cluster_requests() as requests:
        answer = stack.resource("App").create(Manifest=objects)

    assert f"widgets.{group} serves v1, and not v1beta1. Nothing was changed." in answer.reason
    assert requests.writes == []
