"""What a restore or `reconcile` has made anew is as much the release's own as the original."""

import pytest

from kubestep_tools.sandbox.faults import Fault
from tests.objects import config_map, uid
from tests.ownership.marks import CLAIMS, ORIGIN, claims
from tests.writing.building import failing_job, frozen, succeeded


@pytest.fixture
def live(kube, namespace):
    return lambda: kube.get("ConfigMap", "x", namespace)


@pytest.fixture
def annotate(kube, namespace):
    return lambda new: kube.patch("ConfigMap", "x", namespace, {"metadata": {"annotations": new}})


@pytest.fixture(params=["restore", "reconcile"])
def recreated(request, sandbox, app, kube, namespace, live):
    """Revision 1, whose object has been made anew since."""
    declared = frozen(config_map("x", key="first"))
    app.deploy(declared, Replace=True)
    original = uid(live())
    if request.param == "restore":
        changed = frozen(config_map("x", key="second"))
        assert "Restored revision 1." in app.refusal(changed, failing_job(), Replace=True)
        succeeded(app.resource.roll_back())
    else:
        kube.delete("ConfigMap", "x", namespace)
        app.by_hand(sandbox, "reconcile")
    assert uid(live()) != original
    return declared


def test_it_is_known_again_without_its_marks(app, recreated, live, annotate):
    before = live()
    annotate({CLAIMS: None, ORIGIN: None})

    app.deploy(recreated, config_map("more"), Replace=True)

    assert (uid(live()), claims(live())) == (uid(before), [app.resource.release])


def test_a_claim_on_it_that_was_dropped_still_saves_it(app, other_app, recreated, live, annotate):
    before = live()
    other_app.deploy(recreated, Overwrite=True)
    annotate({CLAIMS: other_app.resource.release})

    other_app.delete()

    assert live() and (uid(live()), claims(live())) == (uid(before), [app.resource.release])


def test_what_a_later_reconcile_finds_restored_is_recorded_too(
    sandbox, app, kube, namespace, live, annotate
):
    app.deploy(config_map("x"), config_map("y"))
    for name in "xy":
        kube.delete("ConfigMap", name, namespace)
    request = {"action": "reconcile", "cluster": "sandbox", "release": app.resource.release}
    with sandbox.intercept(lambda call: Fault.status(403) if call.path.endswith("/y") else None):
        assert sandbox.execute(request)["status"] == "FAILED"
    before = live()
    app.by_hand(sandbox, "reconcile")
    annotate({CLAIMS: None, ORIGIN: None})

    app.deploy(config_map("x", key="new"), config_map("y"))

    assert (uid(live()), live()["data"]) == (uid(before), {"key": "new"})


def test_borrowed_object_that_reconcile_made_anew_goes_with_the_release(
    sandbox, app, kube, namespace, live
):
    kube.create(config_map("x", namespace, key="theirs"))
    app.deploy(config_map("x"), Overwrite=True)
    kube.delete("ConfigMap", "x", namespace)
    app.by_hand(sandbox, "reconcile")

    app.delete()

    assert live() is None
