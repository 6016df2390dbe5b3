import pytest

from tests.objects import config_map, deployment, manifest, uid


@pytest.fixture
def renamed(stack, kube, namespace):
    """The first half of a rename: the new resource exists beside the old one."""
    old = manifest(deployment("web"), config_map("both", a="old", b="old"), config_map("only-old"))
    assert stack.resource("Old").create(Manifest=old, Namespace=namespace).ok
    before = _objects(kube, namespace)
    new = manifest(deployment("web"), config_map("both", a="new", c="new"), config_map("only-new"))
    answer = stack.resource("New").create(Manifest=new, Namespace=namespace)
    assert answer.ok, answer.reason
    return before


def _objects(kube, namespace):
    listed = kube.list("Deployment", namespace) + kube.list("ConfigMap", namespace)
    return {o["metadata"]["name"]: o for o in listed if o["metadata"]["name"] != "kube-root-ca.crt"}


def test_rename_keeps_every_shared_object(stack, kube, namespace, renamed):
    assert stack.resource("Old").delete().ok

    after = _objects(kube, namespace)
    assert after.keys() == {"web", "both", "only-new"}
    assert [uid(after[name]) for name in ("web", "both")] == [
        uid(renamed[name]) for name in ("web", "both")
    ]
    assert after["both"]["data"] == {"a": "new", "c": "new"}

    assert stack.resource("New").delete().ok
    assert _objects(kube, namespace) == {}


def test_rolled_back_rename_leaves_objects_as_the_old_resource_declares(
    stack, kube, namespace, renamed
):
    assert stack.resource("New").delete().ok

    after = _objects(kube, namespace)
    assert {name: uid(o) for name, o in after.items()} == {n: uid(o) for n, o in renamed.items()}
    assert after["both"]["data"] == {"a": "old", "b": "old"}
    assert after["both"]["metadata"]["annotations"] == renamed["both"]["metadata"]["annotations"]
