"""Changes that need no `Replace` on the way there, and a replacement on the way back."""

import pytest

from tests.objects import GOOD_IMAGE, config_map, job, secret, uid
from tests.writing.building import container_of, failing_job, frozen, patch, succeeded


def settings(value):
    return config_map("settings", value=value)


@pytest.fixture
def state(kube, namespace):
    def read():
        obj = kube.get("ConfigMap", "settings", namespace)
        return obj["data"]["value"], obj.get("immutable", False)

    return read


def test_freezing_is_undone_by_a_restore_a_hand_back_and_a_rollback(app, renamed, state):
    app.deploy(settings("1"), secret("db", password="hunter22"))

    assert "Restored revision 1." in app.refusal(frozen(settings("2")), failing_job())
    succeeded(app.resource.roll_back())
    assert state() == ("1", False)

    assert "Restored the earlier state." in renamed.refusal(frozen(settings("2")), failing_job())
    assert state() == ("1", False)

    app.deploy(frozen(settings("2")), frozen(secret("db", password="hunter22")))
    succeeded(app.resource.roll_back())
    assert state() == ("1", False)


def test_frozen_object_that_holds_the_data_of_others_is_not_made_anew(app, kube, namespace):
    app.deploy(settings("1"))
    before = kube.patch("ConfigMap", "settings", namespace, {"data": {"theirs": "precious"}})
    app.deploy(frozen(settings("1")))

    assert "cannot be changed in place" in app.resource.roll_back().reason
    assert uid(kube.get("ConfigMap", "settings", namespace)) == uid(before)


def test_object_of_someone_else_is_not_frozen(app, renamed, kube, namespace, state):
    kube.create(config_map("settings", namespace, value="found"))
    ours = frozen(settings("ours"))

    for reason in app.refusal(ours, Overwrite=True), renamed.refusal(patch(ours)):
        assert "could never be taken back" in reason and "Nothing was changed." in reason
    assert state() == ("found", False)


def test_restore_that_cannot_give_an_object_back_says_so_first(app, kube, namespace):
    kube.create(config_map("settings", namespace, value="found"))

    reason = app.refusal(frozen(settings("ours")), failing_job(), TakeOwnership=True)

    assert "Restored the earlier state as far as it can be." in reason
    assert "settings was kept: it was there before, but its earlier values were refused" in reason
    app.delete()


def test_undo_replaces_what_the_change_found_missing_and_made_anew(app, kube, namespace, state):
    app.deploy(frozen(settings("1")))
    kube.delete("ConfigMap", "settings", namespace)
    assert "Restored revision 1." in app.refusal(frozen(settings("2")), failing_job())
    assert state() == ("1", True)

    app.deploy(frozen(settings("1")), job("migrate"))
    kube.delete("Job", "migrate", namespace)
    kube.wait_for(lambda: not kube.get("Job", "migrate", namespace))
    app.deploy(frozen(settings("1")), job("migrate", image="example.test/app:2"))
    succeeded(app.resource.roll_back())

    assert container_of(kube.get("Job", "migrate", namespace))["image"] == GOOD_IMAGE
