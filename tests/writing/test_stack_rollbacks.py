"""CloudFormation rolls back an Update that succeeded, perhaps after an operator has acted."""

import pytest

from tests.objects import cluster_role, config_map, manifest, storage_class, uid, volume_claim
from tests.writing.building import App, replaceable, succeeded


def settings(value):
    return config_map("settings", value=value)


@pytest.fixture
def value(kube, namespace):
    return lambda: kube.get("ConfigMap", "settings", namespace)["data"]["value"]


@pytest.mark.parametrize("when", ["before the update", "after it"])
def test_volume_that_was_replaced_by_hand_is_not_replaced_back(
    sandbox, app, kube, namespace, binding_class, when
):
    kube.create(storage_class(f"{binding_class}-new"))
    old = volume_claim("data", storageClassName=binding_class)
    new = volume_claim("data", storageClassName=f"{binding_class}-new")
    app.deploy(old)
    if when == "after it":
        app.deploy(old, settings("2"))
    migration = {"Manifest": manifest(replaceable(new)), "Namespace": namespace}
    app.by_hand(sandbox, "apply", properties=migration)
    migrated = kube.get("PersistentVolumeClaim", "data", namespace)
    if when == "before the update":
        app.deploy(new)

    assert "Deleting it may destroy data" in app.resource.roll_back().reason
    assert uid(kube.get("PersistentVolumeClaim", "data", namespace)) == uid(migrated)


def test_object_that_was_added_by_hand_before_the_update_stays(sandbox, app, namespace, value):
    app.deploy()
    urgent = {"Manifest": manifest(settings("urgent")), "Namespace": namespace}
    app.by_hand(sandbox, "apply", properties=urgent)
    app.deploy(settings("urgent"))

    assert "before the change that is undone" in succeeded(app.resource.roll_back()).reason
    assert value() == "urgent"


def test_wider_role_of_the_update_undoes_what_only_it_may(app, kube, tenant, unique, value):
    app.deploy(settings("1"), RoleArn=tenant)
    app.deploy(settings("2"), cluster_role(unique))

    succeeded(app.resource.roll_back())

    assert (value(), kube.get("ClusterRole", unique)) == ("1", None)


def test_update_is_applied_again_after_a_skipped_and_a_manual_rollback(sandbox, app, value):
    app.deploy(settings("1"))
    first = app.resource.properties
    app.deploy(settings("2"))
    app.resource.properties = first  # As after `continue-update-rollback --resources-to-skip`.
    app.by_hand(sandbox, "rollback")

    app.deploy(settings("2"))

    assert value() == "2"


def test_forget_lets_a_failed_rollback_continue(sandbox, app, unique):
    cluster = sandbox.eks.add_cluster(unique)
    app.deploy(settings("1"), ClusterName=unique)
    app.deploy(settings("2"), ClusterName=unique)
    sandbox.eks.remove_cluster(unique)
    failed = app.resource.roll_back()
    assert not failed.ok
    app.by_hand(sandbox, "forget", cluster=unique)

    old = failed.pending.request["OldResourceProperties"]
    continued = succeeded(app.resource.send("Update", OldResourceProperties=old).wait())

    assert "Nothing was applied" in continued.reason
    sandbox.eks.clusters[unique] = cluster
    # Taken for a rollback, the same Update again would succeed without looking.
    assert "already exists" in app.refusal(settings("2"), ClusterName=unique)


def test_overwritten_file_is_not_read_by_the_rollback(sandbox, stack, namespace, unique, value):
    resource, uri = stack.resource("App"), sandbox.upload(manifest(settings("first")), unique)
    old = {"ManifestS3Uri": uri, "Namespace": namespace}
    new = old | {"Substitutions": {"New": "second"}}
    succeeded(resource.create(**old))
    sandbox.upload(manifest(settings("${New}")), unique)

    for _ in range(2):
        succeeded(resource.update(**new))
        assert value() == "second"
        assert "has been overwritten" in succeeded(resource.roll_back()).reason
        assert value() == "first"

    succeeded(resource.update(**new))
    sandbox.upload(manifest(settings("third")), unique)
    succeeded(resource.update(**old))
    assert value() == "third"


def test_record_of_an_earlier_stack_is_neither_pruned_nor_rolled_back_to(
    sandbox, app, namespace, unique, value
):
    sandbox.eks.add_cluster(unique)
    app.deploy(settings("retained"), ClusterName=unique)
    later = App(sandbox.stack(app.resource.stack.name).resource("App"), namespace)
    later.deploy(config_map("first"))

    later.deploy(config_map("second"), ClusterName=unique)
    request = {"action": "rollback", "cluster": unique, "release": later.resource.release}

    assert "No kept revision" in sandbox.execute(request)["cause"]
    assert value() == "retained"
