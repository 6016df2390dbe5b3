from tests.objects import (
    MISSING_IMAGE,
    config_map,
    deployment,
    make,
    manifest,
    namespace_named,
    uid,
)


def test_one_invalid_object_keeps_every_write_from_the_cluster(sandbox, stack, unique):
    objects = manifest(
        namespace_named(unique), config_map("fine"), deployment("wrong", replicas=-1)
    )
    with sandbox.cluster_requests() as requests:
        answer = stack.resource("App").create(Manifest=objects, Namespace=unique)

    assert answer.status == "FAILED"
    assert answer.reason.startswith(f"Deployment/{unique}/wrong: spec.replicas: ")
    assert "Nothing was changed." in answer.reason
    assert requests and requests.writes == []
    assert stack.resource("App").delete().ok


def test_unready_deployment_brings_the_prior_revision_back(sandbox, stack, kube, namespace):
    resource = stack.resource("App")
    good = manifest(deployment("web"), config_map("settings", a="1"), config_map("dropped"))
    assert resource.create(Manifest=good, Namespace=namespace).ok
    web, dropped = (
        kube.get("Deployment", "web", namespace),
        kube.get("ConfigMap", "dropped", namespace),
    )

    bad = manifest(
        deployment("web", image=MISSING_IMAGE), config_map("settings", a="2"), config_map("added")
    )
    answer = resource.update(Manifest=bad, Namespace=namespace)

    assert answer.status == "FAILED"
    assert answer.reason.startswith(f"Deployment/{namespace}/web: ")
    assert MISSING_IMAGE in answer.reason
    assert "Restored revision 1." in answer.reason
    assert answer.execution["status"] == "FAILED"
    assert answer.reason.endswith(answer.execution["executionArn"])
    restored = kube.get("Deployment", "web", namespace)
    assert (uid(restored), restored["spec"]) == (uid(web), web["spec"])
    assert kube.get("ConfigMap", "settings", namespace)["data"] == {"a": "1"}
    assert kube.get("ConfigMap", "dropped", namespace) == dropped
    assert kube.get("ConfigMap", "added", namespace) is None

    with sandbox.cluster_requests() as requests:
        rollback = resource.roll_back()
    assert (rollback.ok, rollback.data["Revision"], requests.writes) == (True, "1", [])


def test_kind_that_is_never_stored_is_refused_at_once(stack):
    review = make("authentication.k8s.io/v1", "TokenReview", "review", spec={"token": "none"})

    reason = stack.resource("App").create(Manifest=manifest(review)).reason

    assert reason.startswith("TokenReview/review: the cluster does not let objects of this kind")
