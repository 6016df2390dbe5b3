"""A field whose declaration has not changed costs no object, whatever the cluster made of it."""

import pytest

from tests.objects import (
    GOOD_IMAGE,
    annotated,
    config_map,
    deployment,
    job,
    make,
    secret,
    storage_class,
    uid,
    volume_claim,
    widget,
    widget_crd,
)
from tests.support import webhook
from tests.support.answers import ok
from tests.support.builders import edited, failing_job, replaceable, settings, with_container
from tests.support.readers import container_of, live

MIRRORED = "mirror.test/app:1"
PLACEHOLDER = "Cg=="


def mirror_images(request):
    if "template" not in request["object"].get("spec", {}):
        return webhook.mutation()
    path = "/spec/template/spec/containers/0/image"
    return webhook.mutation({"op": "replace", "path": path, "value": MIRRORED})


def is_bound(kube, claim, namespace):
    return live(kube, claim, namespace)["status"]["phase"] == "Bound"


@pytest.fixture
def default_class(kube, unique):
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    kube.create(annotated(storage_class(unique), default))
    yield unique
    kube.delete("StorageClass", unique)


@pytest.mark.parametrize("blank", [{"volumeName": ""}, {"storageClassName": None}], ids=str)
def test_bound_claim_with_a_blank_field_outlives_updates_and_a_rename(
    app, renamed, kube, namespace, default_class, blank
):
    claim = replaceable(volume_claim("data", **{"storageClassName": default_class} | blank))
    app.deploy(claim, settings("1"))
    kube.wait_for(lambda: is_bound(kube, claim, namespace))
    before = live(kube, claim, namespace)

    answers = [app.deploy(claim, settings("2"))]
    answers += [app.deploy(edited(claim, "metadata.labels.tier", "gold"), settings("2"))]
    answers += [renamed.deploy(claim, settings("2")), ok(app.delete())]

    after = live(kube, claim, namespace)
    assert (uid(after), after["spec"]) == (uid(before), before["spec"])
    assert not [it.reason for it in answers if "force" in it.reason or "differs" in it.reason]


def test_job_that_a_webhook_rewrote_is_not_run_again(sandbox, app, kube, namespace):
    migrate = job("migrate")
    with webhook.admitting(sandbox, namespace, mirror_images, ["CREATE"]):
        app.deploy(migrate, settings("1"), Replace=True)
        before = live(kube, migrate, namespace)
        app.deploy(migrate, settings("2"), Replace=True)
    app.deploy(edited(migrate, "metadata.labels.team", "shop"), settings("2"), Replace=True)

    after = live(kube, migrate, namespace)
    assert (uid(after), container_of(after)["image"]) == (uid(before), MIRRORED)
    assert after["metadata"]["labels"]["team"] == "shop"
    assert app.by_hand("check")["drift"] == "none"
    assert "Set `Replace: true`" in app.refusal(job("migrate", image="example.test/app:2"))


def test_what_a_webhook_does_on_create_lasts_as_long_as_the_webhook(sandbox, app, kube, namespace):
    with webhook.admitting(sandbox, namespace, mirror_images, ["CREATE"]):
        app.deploy(deployment("web"))
        assert app.by_hand("plan")["changes"] == []
        app.deploy(deployment("web", replicas=2))
        assert container_of(app.get("Deployment", "web"))["image"] == MIRRORED

    kube.wait_for(lambda: app.by_hand("reconcile")["changes"])
    assert container_of(app.get("Deployment", "web"))["image"] == GOOD_IMAGE


def test_drift_that_cannot_be_set_back_stays_with_a_warning_and_the_rest_is_mended(
    app, kube, namespace, group
):
    rule = {"rule": "self >= oldSelf", "message": "may only grow"}
    crd = widget_crd(
        group,
        size={"type": "integer", "x-kubernetes-validations": [rule]},
        colour={"type": "string"},
    )
    declared = replaceable(widget(group, "one", colour="red"))
    app.deploy(crd, declared, settings("1"))
    before = kube.patch(
        f"Widget.{group}", "one", namespace, {"spec": {"size": 5, "colour": "blue"}}
    )

    reason = app.deploy(crd, declared, settings("2")).reason

    after = live(kube, declared, namespace)
    assert (uid(after), after["spec"]) == (uid(before), {"size": 5, "colour": "red"})
    assert "spec.size differs from its declaration" in reason


def converting(crd, namespace, **client):
    service = {"namespace": namespace, "name": "convert"}
    hook = {"clientConfig": {"service": service, **client}, "conversionReviewVersions": ["v1"]}
    return edited(crd, "spec.conversion", {"strategy": "Webhook", "webhook": hook})


def inject(kube, obj, path, bundle):
    changed = edited(live(kube, obj, None), path, bundle)
    kube.request("PUT", kube.path_of(changed), changed, {"fieldManager": "cainjector"})


@pytest.mark.parametrize("kind", ["CRD", "webhook"])
def test_injected_ca_stays_through_updates_and_restores(sandbox, app, kube, namespace, group, kind):
    bundle = sandbox.control_plane.authority.ca_bundle
    obj, path = converting(widget_crd(group), namespace), "spec.conversion.webhook"
    if kind == "webhook":
        obj, path = webhook.configuration(sandbox, namespace, group), "webhooks.0"
    path += ".clientConfig.caBundle"
    obj = edited(obj, path, PLACEHOLDER if kind == "webhook" else "")
    app.deploy(obj)
    inject(kube, obj, path, bundle)

    assert app.by_hand("plan")["changes"] == []
    app.deploy(edited(obj, "metadata.labels.version", "2"))
    assert "Restored revision 2." in app.refusal(obj, failing_job())

    found = live(kube, obj, None)
    assert edited(found, path, bundle) == found


def test_value_that_becomes_blank_is_applied_and_only_then_yields(app, kube, namespace):
    app.deploy(secret("token", value="first"))
    kube.patch("Secret", "token", namespace, {"stringData": {"value": "edited"}})
    app.deploy(secret("token", value=""))
    assert not app.get("Secret", "token")["data"]["value"]

    filled = kube.patch("Secret", "token", namespace, {"stringData": {"value": "minted"}})
    app.deploy(secret("token", value="", more="new"))
    assert app.get("Secret", "token")["data"]["value"] == filled["data"]["value"]


def test_ignored_fields_are_set_on_create_and_then_left_to_others(app, kube, namespace):
    paths = '.spec.replicas, .spec.template.spec.containers[?(@.name=="main")].image'

    def web(replicas, **container):
        declared = with_container(deployment("web", replicas=replicas), **container)
        return annotated(declared, {"kubestep.io/ignore": paths})

    app.deploy(web(2))
    kube.kubectl("set", "image", "-n", namespace, "deployment/web", f"main={MIRRORED}")
    assert app.by_hand("plan")["changes"] == []
    app.deploy(web(3, args=["--new"]))

    after = app.get("Deployment", "web")
    assert (after["spec"]["replicas"], container_of(after)["image"]) == (2, MIRRORED)
    assert container_of(after)["args"] == ["--new"]


def test_crd_that_drops_its_conversion_is_updated_in_place(sandbox, app, kube, namespace, group):
    crd = converting(widget_crd(group), namespace)
    app.deploy(crd)
    path = "spec.conversion.webhook.clientConfig.caBundle"
    inject(kube, crd, path, sandbox.control_plane.authority.ca_bundle)
    before = live(kube, crd, None)

    app.deploy(widget_crd(group))

    after = live(kube, crd, None)
    assert (uid(after), after["spec"]["conversion"]) == (uid(before), {"strategy": "None"})


def test_crd_that_drops_a_stored_version_is_told_how_to_migrate(app, group):
    app.deploy(widget_crd(group))
    reason = app.refusal(edited(widget_crd(group), "spec.versions.0.name", "v2"), Replace=True)
    assert "stored as v1" in reason and "migrate" in reason and "force" not in reason


def test_advice_to_force_says_what_would_be_lost(app, binding_class):
    app.deploy(claim := volume_claim("data", storageClassName=binding_class))
    reason = app.refusal(edited(claim, "spec.accessModes", ["ReadWriteMany"]))
    assert "force` only if you mean to lose its volume's data." in reason


def test_webhook_that_takes_no_dry_run_blocks_nothing_under_skip_validation(
    sandbox, app, kube, namespace
):
    def no_dry_runs(request):
        is_bad = request["object"].get("data", {}).get("value") == "bad"
        return webhook.verdict_of("no dry runs" if request["dryRun"] else "bad" if is_bad else None)

    def objects(value):
        return config_map("annotated"), config_map("edited", value="ours"), settings(value)

    options = {"SkipValidation": True, "Replace": True}
    with webhook.admitting(sandbox, namespace, no_dry_runs):
        app.deploy(*objects("1"), make("v1", "ServiceAccount", "app"), **options)
        marked = kube.patch(
            "ConfigMap", "annotated", namespace, annotated({"metadata": {}}, {"a": "b"})
        )
        kube.patch("ConfigMap", "edited", namespace, {"data": {"value": "theirs"}})
        app.deploy(*objects("2"), **options)
        reason = app.refusal(*objects("bad"), config_map("added"), **options)

    assert "denied the request: bad" in reason and "Restored revision 2." in reason
    assert app.get("ConfigMap", "annotated") == marked
    assert app.config_maps == {"annotated": None, "edited": "ours", "settings": "2"}
