import pytest

from tests.objects import deployment, make, uid

NEWER_IMAGE = "example.test/app:2"
# Paused workloads start no pods, and are not waited for here.
QUIET = {"Wait": False}


def web(**spec):
    return deployment("web", paused=True, **spec)


def autoscaler():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 20}
    return make("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


@pytest.fixture
def scale(kube, namespace):
    """Writes the count as the real autoscaler would, if the sandbox had metrics."""

    def run(replicas, manager="kube-controller-manager"):
        kube.request(
            "PATCH",
            f"/apis/apps/v1/namespaces/{namespace}/deployments/web/scale",
            {"spec": {"replicas": replicas}},
            {"fieldManager": manager},
            "application/merge-patch+json",
        )

    return run


@pytest.fixture
def replicas(kube, namespace):
    return lambda: kube.get("Deployment", "web", namespace)["spec"]["replicas"]


def test_an_autoscalers_count_stays_whatever_the_manifest_says(app, scale, replicas):
    app.deploy(web(replicas=2), autoscaler(), **QUIET)
    scale(9)

    for saying in ({"replicas": 2}, {"replicas": 3}, {"replicas": None}, {}):
        app.deploy(web(image=NEWER_IMAGE, **saying), autoscaler(), **QUIET)
        assert replicas() == 9, saying


def test_handing_the_count_to_an_autoscaler_does_not_reset_it(app, replicas):
    app.deploy(web(replicas=4), **QUIET)
    app.deploy(web(), autoscaler(), **QUIET)
    assert replicas() == 4


def test_a_replacement_starts_at_the_autoscalers_count(app, kube, namespace, scale, replicas):
    app.deploy(web(replicas=2), autoscaler(), **QUIET)
    scale(9)
    before = kube.get("Deployment", "web", namespace)

    app.deploy(web(replicas=2, app="new"), autoscaler(), Replace=True, **QUIET)

    assert uid(kube.get("Deployment", "web", namespace)) != uid(before)
    assert replicas() == 9


def test_pruning_the_autoscaler_gives_the_count_back_to_the_manifest(app, scale, replicas):
    app.deploy(web(replicas=2), autoscaler(), **QUIET)
    scale(9)
    app.deploy(web(replicas=2), **QUIET)
    assert replicas() == 2


def test_another_scalers_count_stays_until_someone_scales_by_hand(app, scale, replicas):
    app.deploy(web(replicas=2), **QUIET)
    scale(9, "some-scaler")

    answer = app.deploy(web(replicas=3), **QUIET)
    assert "stays at 9 replicas rather than 3, because some-scaler scaled it." in answer.reason
    assert replicas() == 9

    scale(7, "kubectl")
    app.deploy(web(replicas=3), **QUIET)
    assert replicas() == 3
