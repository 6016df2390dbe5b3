import pytest

from tests.objects import (
    cluster_role,
    config_map,
    manifest,
    role_binding,
    storage_class,
    uid,
    widget,
    widget_crd,
)


def test_replace_recreates_only_the_object_with_an_immutable_change(stack, kube, namespace, unique):
    resource = stack.resource("Storage")
    properties = {"Namespace": namespace, "Replace": True}
    first = manifest(storage_class(unique, type="gp2"), config_map("beside"))
    assert resource.create(Manifest=first, **properties).ok
    old_class, beside = kube.get("StorageClass", unique), kube.get("ConfigMap", "beside", namespace)

    second = manifest(storage_class(unique, type="gp3"), config_map("beside"))
    answer = resource.update(Manifest=second, **properties)

    assert answer.ok, answer.reason
    assert answer.data == {"Release": resource.release, "Revision": "2"}
    assert "DeleteImmutable" in answer.states()
    new_class = kube.get("StorageClass", unique)
    assert new_class["parameters"] == {"type": "gp3"}
    assert uid(new_class) != uid(old_class)
    assert kube.get("ConfigMap", "beside", namespace) == beside


def test_immutable_change_without_replace_is_explained_and_changes_nothing(
    sandbox, stack, namespace, unique
):
    resource = stack.resource("Storage")
    first = manifest(storage_class(unique, type="gp2"), config_map("beside", a="1"))
    assert resource.create(Manifest=first, Namespace=namespace).ok

    second = manifest(storage_class(unique, type="gp3"), config_map("beside", a="2"))
    with sandbox.cluster_requests() as requests:
        answer = resource.update(Manifest=second, Namespace=namespace)

    assert answer.status == "FAILED"
    assert answer.reason.startswith(
        f"StorageClass/{unique}: parameters cannot be changed in place. "
        "Set `Replace: true` to delete and recreate it. Nothing was changed."
    )
    assert requests.writes == []


@pytest.fixture
def prune(stack, kube, namespace, unique):
    """Drops three kinds from a manifest, and returns the kinds that are still in the cluster."""
    group = f"{unique}.example.test"
    staying = [widget_crd(group), config_map("stays")]
    leaving = [widget(group, unique), cluster_role(unique), role_binding(unique, unique)]

    def run(**properties):
        resource, properties = stack.resource("App"), {"Namespace": namespace, **properties}
        assert resource.create(Manifest=manifest(*staying, *leaving), **properties).ok
        answer = resource.update(Manifest=manifest(*staying), **properties)
        assert answer.ok, answer.reason
        assert kube.get("ConfigMap", "stays", namespace)
        kinds = {
            "Widget": f"Widget.{group}",
            "ClusterRole": "ClusterRole",
            "RoleBinding": "RoleBinding",
        }
        return {name for name, kind in kinds.items() if kube.get(kind, unique, namespace)}

    return run


def test_objects_of_any_kind_are_pruned_with_no_configuration(prune):
    assert prune() == set()


def test_prune_allowlist_prunes_only_its_kinds(prune, unique):
    allowed = ["rbac.authorization.k8s.io/v1/RoleBinding", f"Widget.{unique}.example.test"]
    assert prune(PruneAllowlist=allowed) == {"ClusterRole"}


def test_prune_false_prunes_nothing(prune):
    assert prune(Prune=False) == {"Widget", "ClusterRole", "RoleBinding"}
