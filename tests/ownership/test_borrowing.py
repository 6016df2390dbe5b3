"""Objects that were there before."""

from tests.objects import annotated, config_map, manifest, namespace_named, uid
from tests.support.answers import failed, ok, why_kept
from tests.support.builders import binding
from tests.support.interleaving import Refusal, write_to
from tests.support.readers import CLAIMS, ORIGIN, labels, marks, role


def test_borrowed_object_stays_and_gets_its_values_back(sandbox, stack, kube, namespace, live):
    found = kube.apply(config_map("x", namespace, taken="0", edited="0", other="0"), "terraform")
    resource = stack.resource("App")
    wanted = manifest(config_map("x", namespace, taken="1", edited="1", added="1"))
    with sandbox.cluster_requests() as requests:
        assert "`Overwrite: true`" in failed(resource.create(Manifest=wanted)).reason
    assert not requests.writes

    answer = ok(resource.create(Manifest=wanted, Overwrite=True))
    assert "took data.edited, data.taken from terraform" in answer.reason
    assert marks(live("x", "ConfigMap")) == {CLAIMS: resource.release, ORIGIN: "borrowed"}

    kube.patch("ConfigMap", "x", namespace, {"data": {"edited": "by hand"}})
    assert "there before" in why_kept(ok(resource.delete()), "x")
    after = live("x", "ConfigMap")
    assert after["data"] == {"taken": "0", "edited": "by hand", "other": "0"}
    assert (uid(after), marks(after)) == (uid(found), {})


def test_borrowed_object_is_still_borrowed_after_a_rename(stack, kube, namespace, live):
    keep_mark = {"helm.sh/resource-policy": "keep"}
    kube.create(binding("x", namespace, a="0", b="0"))
    kube.create(annotated(binding("helms", namespace, a="0"), keep_mark))
    old, new = stack.resource("Old"), stack.resource("New")
    helms = binding("helms", namespace, a="1")
    ok(old.create(Manifest=manifest(binding("x", namespace, a="1"), helms), Overwrite=True))
    ok(new.create(Manifest=manifest(binding("x", namespace, b="2"), helms)))
    ok(old.delete())
    assert labels(live("x")) == {"a": "0", "b": "2"}

    ok(new.delete())

    assert (labels(live("x")), marks(live("x"))) == ({"a": "0", "b": "0"}, {})
    assert (labels(live("helms")), marks(live("helms"))) == ({"a": "0"}, {})


def test_take_ownership_counts_once_it_is_committed(stack, kube, namespace, live):
    for name in ("x", "dropped-early", "dropped-late"):
        kube.create(binding(name, namespace))
    resource = stack.resource("App")
    x, early, late = (binding(n, namespace) for n in ("x", "dropped-early", "dropped-late"))
    changed = manifest(binding("x", namespace, "edit"))
    ok(resource.create(Manifest=manifest(x, early, late), Overwrite=True))

    refused = failed(resource.update(Manifest=changed, TakeOwnership=True, Replace=True))
    assert "It is borrowed" in refused.reason

    ok(resource.update(Manifest=manifest(x, late), TakeOwnership=True))
    assert live("dropped-early")

    ok(resource.update(Manifest=changed, TakeOwnership=True, Replace=True))
    assert live("dropped-late") is None
    assert role(live("x")) == "edit"
    assert marks(live("x")) == {CLAIMS: resource.release, ORIGIN: "borrowed"}

    ok(resource.delete())
    assert live("x") is None


def test_kube_system_stays_and_its_delete_succeeds(stack, other_stack, kube, unique):
    before = kube.get("Namespace", "kube-system")
    declared = annotated(namespace_named("kube-system"), {f"example.test/{unique}": "1"})
    borrower, owner = stack.resource("System"), other_stack.resource("System")

    ok(borrower.create(Manifest=manifest(declared), Overwrite=True))
    ok(borrower.delete())
    after = kube.get("Namespace", "kube-system")
    assert after["metadata"].get("annotations") == before["metadata"].get("annotations")

    ok(owner.create(Manifest=manifest(namespace_named("kube-system")), TakeOwnership=True))
    assert why_kept(ok(owner.delete()), "kube-system") == "the cluster needs it"
    after = kube.get("Namespace", "kube-system")
    kube.patch(
        "Namespace", "kube-system", None, {"metadata": {"annotations": dict.fromkeys(marks(after))}}
    )
    assert (uid(after), after["status"]["phase"]) == (uid(before), "Active")


def test_failed_create_restores_what_it_found(sandbox, stack, kube, namespace, live):
    found = kube.create(binding("found", namespace, a="0"))
    ok(stack.resource("Sibling").create(Manifest=manifest(binding("shared", namespace, a="0"))))
    shared = live("shared")
    wanted = [
        binding("found", namespace, a="1", b="1"),
        binding("shared", namespace, "edit"),
        binding("new", namespace),
        binding("refused", namespace),
    ]
    resource = stack.resource("App")

    with sandbox.intercept(Refusal(write_to("refused"))):
        failed(resource.create(Manifest=manifest(*wanted), TakeOwnership=True, Replace=True))
    ok(resource.delete())

    assert live("new") is None
    assert uid(live("found")) == uid(found)
    for name, before in (("found", found), ("shared", shared)):
        assert [read(live(name)) for read in (labels, role, marks)] == [
            read(before) for read in (labels, role, marks)
        ]


def test_object_that_someone_made_anew_is_not_deleted(stack, kube, namespace, live):
    resource = stack.resource("App")
    ok(resource.create(Manifest=manifest(binding("x", namespace))))
    kube.delete("RoleBinding", "x", namespace)
    theirs = kube.create(binding("x", namespace))

    assert "no longer carries" in why_kept(ok(resource.delete()), "x")
    assert live("x") == theirs


def test_object_made_anew_before_a_rollback_is_drift_and_is_never_replaced(
    app, kube, namespace, live
):
    terms = {"TakeOwnership": True, "Replace": True}
    app.deploy(binding("x", namespace), **terms)
    app.deploy(config_map("other"), **terms)
    theirs = kube.create(binding("x", namespace, "edit"))
    assert "x: was skipped" in ok(app.resource.roll_back()).reason

    answer = app.deploy(binding("x", namespace), config_map("more"), **terms)

    assert "x: roleRef differs from its declaration" in answer.reason
    assert (uid(live("x")), role(live("x"))) == (uid(theirs), "edit")
    assert app.by_hand("check")["drift"] == "found"


def test_field_that_a_rolled_back_rename_returned_is_its_owners_again(stack, kube, namespace, live):
    kube.create(binding("x", namespace))
    old, new = stack.resource("Old"), stack.resource("New")
    ok(old.create(Manifest=manifest(binding("x", namespace, a="1")), Overwrite=True))
    kube.patch("RoleBinding", "x", namespace, {"metadata": {"labels": {"late": "owners"}}})
    ok(new.create(Manifest=manifest(binding("x", namespace, a="1", late="new"))))
    ok(new.delete())
    assert labels(live("x")) == {"a": "1", "late": "owners"}

    ok(old.delete())

    assert labels(live("x")) == {"late": "owners"}


def test_undo_under_take_ownership_returns_the_fields_that_it_took(
    sandbox, stack, kube, namespace, live
):
    kube.create(binding("x", namespace, dropped="0", theirs="0"))
    owner, sharer = stack.resource("Owner"), stack.resource("Sharer")
    taking = binding("x", namespace, theirs="1", dropped="1")
    ok(owner.create(Manifest=manifest(binding("x", namespace, dropped="1")), TakeOwnership=True))
    ok(owner.update(Manifest=manifest(binding("x", namespace)), TakeOwnership=True))
    assert labels(live("x")) == {"theirs": "0"}

    with sandbox.intercept(Refusal(write_to("refused"))):
        wanted = manifest(taking, binding("refused", namespace))
        failed(owner.update(Manifest=wanted, TakeOwnership=True))
    assert labels(live("x")) == {"theirs": "0"}

    ok(sharer.create(Manifest=manifest(taking)))
    ok(sharer.delete())
    assert labels(live("x")) == {"theirs": "0"}
