"""What the last check says stays true, and a check sees what changes without a write."""

import json

import pytest

from kubestep.features.drift.rounds import watched
from tests.objects import annotated, config_map, widget, widget_crd


@pytest.mark.parametrize("count", [1, 12], ids=["read singly", "listed"])
def test_a_field_that_an_older_crd_hides_is_drift(app, hand, kube, group, count):
    def install(*fields):
        kube.apply(
            widget_crd(group, **{field: {"type": "string"} for field in fields}), "another-tool"
        )

    def spec():
        return app.get(f"Widget.{group}", "w0")["spec"]

    install("a", "b")
    widgets = [widget(group, f"w{n}", a="1", b="2") for n in range(count)]
    app.deploy(*widgets)
    assert hand.check() == {}

    install("a")
    kube.wait_for(lambda: "b" not in spec())
    assert hand.check() == {f"w{n}": ["spec.b"] for n in range(count)}
    assert "spec.b differs from its declaration" in app.deploy(*widgets).reason
    assert len(hand.last.objects) == count

    install("a", "b")
    kube.wait_for(lambda: "b" in spec())
    assert hand.check() == {}


@pytest.mark.parametrize("takes", [False, True], ids=["as it is", "TakeOwnership"])
def test_a_field_that_cannot_be_set_back_is_drift_whoever_changed_it(app, hand, kube, group, takes):
    rule = {"rule": "self >= oldSelf", "message": "may only grow"}
    crd = widget_crd(group, size={"type": "integer", "x-kubernetes-validations": [rule]})
    app.deploy(crd, widget(group, "w", size=1), TakeOwnership=takes)
    grown = app.get(f"Widget.{group}", "w") | {"spec": {"size": 5}}
    kube.request("PUT", kube.path_of(grown), grown, {"fieldManager": "terraform"})

    for _ in range(2):
        assert hand.check() == {"w": ["spec.size"]}
        assert "spec.size differs from its declaration" in app.by_hand("reconcile")["reason"]
        assert hand.last.objects


def test_a_run_takes_out_of_the_last_check_only_what_it_has_mended(app, hand, sandbox):
    def remaining():
        return {it.identity.name: [each.path for each in it.fields] for it in hand.last.objects}

    a, b, c, d = (config_map(name, value="1") for name in "abcd")
    app.deploy(a, b, c, d)
    hand.edit("a")
    hand.edit("d")
    hand.kubectl("annotate", "configmap", "a", "b", "note=mine")
    hand.kubectl("delete", "configmap", "c")
    assert hand.check().keys() == set("abcd")

    app.deploy(a, annotated(b, {"note": "mine"}), c)
    assert remaining() == {"a": ["metadata.annotations.note"]}

    mark = sandbox.log_mark()
    app.by_hand("reconcile", remove_added=True)
    assert remaining() == {}
    [metric] = (line for line in sandbox.logs(mark).splitlines() if "ReleasesDrifted" in line)
    everything = (watched(app.store, each) for each in app.store.releases())
    others = [each for each in everything if each and each.check.objects]
    assert json.loads(metric)["ReleasesDrifted"] == [len(others)]
