"""A stack's controller outlasts the objects whose finalizers need it."""

import pytest

from kubestep.features.teardown.served import may_serve, served_among
from tests.objects import annotated, config_map, deployment, make, widget, widget_crd
from tests.rules.facts import table
from tests.support.answers import ok
from tests.support.app import App
from tests.support.builders import held, release_hold

NETWORKING = "networking.k8s.io/v1"
CONTROLLER = deployment("controller")
BACKEND = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}


def ingress_class(name):
    return make(NETWORKING, "IngressClass", name, None, spec={"controller": "example.com/alb"})


def ingress(**spec):
    return make(NETWORKING, "Ingress", "web", None, spec=BACKEND | spec)


def service():
    return make("v1", "Service", "web", None, spec={"ports": [{"port": 80}]})


def service_webhook(name, namespace="none"):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"]}
    hook = {
        "name": "services.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "clientConfig": {"service": {"name": "none", "namespace": namespace}},
        "rules": [rule | {"operations": ["CREATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    version = "admissionregistration.k8s.io/v1"
    return make(version, "MutatingWebhookConfiguration", name, None, webhooks=[hook])


def placed(obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": "none"}}


DEFAULT = {"ingressclass.kubernetes.io/is-default-class": "true"}


@table(
    "own, other, is_served",
    instance=(widget_crd("a.example"), widget("a.example", "one", "none"), True),
    of_another_crd=(widget_crd("a.example"), widget("b.example", "one", "none"), False),
    named_class=(ingress_class("alb"), ingress(ingressClassName="alb"), True),
    annotated_class=(
        ingress_class("alb"),
        annotated(ingress(), {"kubernetes.io/ingress.class": "alb"}),
        True,
    ),
    default_class=(annotated(ingress_class("alb"), DEFAULT), ingress(), True),
    another_class=(annotated(ingress_class("alb"), DEFAULT), ingress(ingressClassName="b"), False),
    no_class=(ingress_class("alb"), ingress(), False),
    webhook=(service_webhook("alb"), placed(service()), True),
    outside_the_webhook=(service_webhook("alb"), config_map("a", "none"), False),
)
def test_what_a_release_serves(own, other, is_served):
    assert served_among([other], [own]) == [other] * is_served
    assert (may_serve([own, CONTROLLER]), may_serve([own])) == (True, False)


@pytest.fixture
def serving(request, unique, group, namespace):
    """What the controller's release holds, and an object that it serves."""
    return {
        "crd": (widget_crd(group), widget(group, "web", namespace)),
        "class": (ingress_class(unique), ingress(ingressClassName=unique)),
        "webhook": (service_webhook(unique, namespace), service()),
    }[getattr(request, "param", "class")]


def nested_in(root, sandbox, name):
    stack = sandbox.stack(f"{root.name}-{name}")
    stack.record.root_id = root.id
    return stack


@pytest.mark.parametrize("serving", ["crd", "class", "webhook"], indirect=True)
def test_controller_stays_until_the_finalizers_are_done(sandbox, stack, kube, namespace, serving):
    own, served = serving
    controller = App(sandbox, nested_in(stack, sandbox, "Platform"), namespace)
    user = App(sandbox, nested_in(stack, sandbox, "Apps"), namespace)
    controller.deploy(CONTROLLER, own, Wait=False)
    user.deploy(held(served), Wait=False)
    stack.record.status = "DELETE_IN_PROGRESS"

    first = controller.resource.send("Delete")
    kube.wait_for(lambda: first.answers or controller.has_reached(first, "Pause Verify"), 120)
    second = user.resource.send("Delete")
    kind = served["kind"] if served["kind"] != "Widget" else f"Widget.{own['spec']['group']}"
    kube.wait_for(lambda: "deletionTimestamp" in user.get(kind, "web")["metadata"], 120)
    assert "deletionTimestamp" not in controller.get("Deployment", "controller")["metadata"]
    release_hold(kube, kind, "web", namespace)

    assert "finalizer" not in ok(first.wait()).reason
    assert (ok(second.wait()).ok, controller.get("Deployment", "controller")) == (True, None)


def test_finalizer_that_never_ends_is_a_warning(app, renamed, kube, namespace, serving):
    app.deploy(CONTROLLER, serving[0], Wait=False, TimeoutSeconds=12)
    renamed.deploy(held(serving[1]), Wait=False)

    assert f"of {renamed.release} still has the finalizer" in ok(app.delete()).reason
    release_hold(kube, "Ingress", "web", namespace)


@pytest.mark.parametrize("why", ["another stack", "only this resource goes"])
def test_nothing_is_awaited(app, renamed, other_app, kube, namespace, serving, why):
    app.deploy(CONTROLLER, serving[0], Wait=False)
    (other_app if why == "another stack" else renamed).deploy(held(serving[1]), Wait=False)
    status = "DELETE" if why == "another stack" else "UPDATE_COMPLETE_CLEANUP"

    answer = ok(app.resource.send("Delete", StackStatus=f"{status}_IN_PROGRESS").wait())

    assert "Verify" not in answer.states()
    release_hold(kube, "Ingress", "web", namespace)
