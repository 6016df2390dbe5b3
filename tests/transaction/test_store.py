"""What the bucket keeps, for how long, and what it refuses to read."""

import gzip
import json
import threading
import time

import pytest

from kubestep.model.errors import KubestepError
from kubestep.store.bucket import RunKeys, Store, head_key, together
from kubestep.store.names import Release
from kubestep.store.record import Record
from kubestep_tools.sandbox.sandbox import Sandbox
from tests.support.app import App
from tests.support.builders import failing_job, settings


def _mark_as_newer(sandbox, key):
    s3, is_packed = sandbox.client("s3"), key.endswith(".gz")
    body = s3.get_object(Bucket=sandbox.bucket, Key=key)["Body"].read()
    newer = json.dumps(json.loads(gzip.decompress(body) if is_packed else body) | {"format": 99})
    body = gzip.compress(newer.encode()) if is_packed else newer.encode()
    s3.put_object(Bucket=sandbox.bucket, Key=key, Body=body)
    return lambda: s3.get_object(Bucket=sandbox.bucket, Key=key)["Body"].read() == body


def test_only_the_configured_number_of_revisions_and_runs_is_kept():
    with Sandbox(parameters={"RevisionsKept": 2}) as sandbox:
        app = App(sandbox, sandbox.stack(), "default")
        app.deploy(settings("1"))
        for value in "23":
            assert app.update(settings(value)).ok

        head = app.head
        assert [revision.number for revision in head.revisions] == [2, 3]
        names = ("outcome", "request", "sent")
        files = [f"runs/{it.run}/{name}.json" for it in head.runs for name in names]
        files += [f"{app.folder}head.json", *(revision.key for revision in head.revisions)]
        assert len(files) == 9 and set(app.store.keys("")) == set(files)
        assert "It keeps revisions 2 to 3." in app.refused_by_hand("rollback", revision=1)
        app.by_hand("rollback", revision=2)
        assert app.config_maps["settings"] == "2"

        app.deploy(settings("${Value}"), Substitutions={"Value": "4"})
        assert "--logs" in app.refusal(failing_job())
        logs, sources = RunKeys(app.head.runs[-1].run).logs, app.head.committed.sources
        assert list(app.store.keys(logs)) and sources in app.store.keys(app.folder)
        for value in "56":
            app.deploy(settings(value))
        assert len(list(app.store.keys(""))) == 9


def test_cluster_made_anew_keeps_its_revisions(sandbox, stack, namespace, unique):
    sandbox.eks.add_cluster(unique)
    app = App(sandbox, stack, namespace, unique)
    app.deploy(settings("1"))
    app.kube.delete("ConfigMap", "settings", namespace)
    sandbox.eks.add_cluster(unique)

    assert app.update(settings("2")).data["Revision"] == "2"

    kept = [revision.key for revision in app.head.revisions]
    assert (len(kept), list(app.store.keys(f"{app.folder}revisions/"))) == (2, kept)
    sandbox.eks.remove_cluster(unique)


@pytest.mark.parametrize("file", ["head", "revision"])
def test_newer_format_is_refused_and_left_as_it_is(sandbox, app, file):
    app.deploy(settings("1"))
    key = f"{app.folder}head.json" if file == "head" else app.head.committed.key
    is_untouched = _mark_as_newer(sandbox, key)

    try:
        for answer in (app.update(settings("2")), app.delete()):
            assert answer.reason.startswith(
                f"s3://{sandbox.bucket}/{key} has format 99, from a new"
            )
            assert answer.reason.count("upgrade it") == 1
            assert "Nothing was changed." in answer.reason
        assert is_untouched() and app.config_maps == {"settings": "1"}
    finally:
        app.store.delete(list(app.store.keys(app.folder)))


def test_prefetched_file_serves_one_read_and_never_hides_a_write(sandbox, unique):
    store, other = (Store(sandbox.client("s3"), sandbox.bucket) for _ in range(2))
    key, missing = f"runs/{unique}/work/note.json", f"runs/{unique}/work/missing.json"
    store.write(key, Record(secrets=["first"]))

    store.prefetch(key, missing, None)
    assert (store.read(key, Record).secrets, store.find(missing, Record)) == (["first"], None)
    other.write(key, Record(secrets=["second"]))
    assert store.read(key, Record).secrets == ["second"]

    store.prefetch(key)
    store.write(key, Record(secrets=["third"]))
    assert store.read(key, Record).secrets == ["third"]


def test_calls_that_are_made_together_have_all_ended_before_an_error_is_raised():
    has_failed, ended = threading.Event(), []

    def fail():
        has_failed.set()
        raise KubestepError("refused")

    def write_slowly():
        has_failed.wait()
        time.sleep(0.05)
        ended.append("written")

    with pytest.raises(KubestepError, match="refused"):
        together(fail, write_slowly)

    assert ended == ["written"]


@pytest.mark.parametrize("change", ["edits", "sees nothing to do", "refuses"])
def test_change_of_a_head_goes_by_what_was_written_since_it_was_last_read(sandbox, unique, change):
    ours, theirs = (Store(sandbox.client("s3"), sandbox.bucket) for _ in range(2))
    release = Release(unique, "stack/App")
    ours.head(release)
    theirs.change_head(release, lambda head: head.note_sharers(["stack/Theirs"]))

    def join(head):
        if change == "refuses" and not head.sharers:
            raise KubestepError("Nobody is there.")
        if change == "edits" or head.sharers:
            head.note_sharers(["stack/Ours"])

    try:
        ours.change_head(release, join)
        assert sorted(theirs.head(release).sharers) == ["stack/Ours", "stack/Theirs"]
    finally:
        ours.delete([head_key(release)])
