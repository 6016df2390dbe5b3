"""What is awaited is looked at often, and what is costly to read about it less often."""

from unittest.mock import Mock

import pytest

from kubestep.kube import health
from kubestep.model.objects.resources import Resource
from tests.objects import deployment, widget_crd
from tests.support.builders import edited

WEB = deployment("web", "shop", replicas=1)
WEB["metadata"] |= {"uid": "1", "generation": 1}
COUNTS = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")


@pytest.fixture
def look(monkeypatch):
    """Looks at a Deployment that is awaited from time 100 on, and says if its pods were read."""
    clock, reader, discovery = Mock(), Mock(), Mock()
    monkeypatch.setattr(health, "time", clock)
    discovery.require.return_value = Resource("apps/v1", "Deployment", "deployments", True)
    reader.select.return_value = []
    judge = health.Health(reader, discovery, Mock(), waiting_since=100).judge

    def look(at, pods=0, deadline=2e9, **check):
        clock.time.return_value = at
        status = {"observedGeneration": 1, **dict.fromkeys(COUNTS, pods)}
        reader.read.return_value = WEB | {"status": status}
        reader.select.reset_mock()
        verdict = judge(health.check_for(WEB).model_copy(update=check), 0, deadline)
        return verdict.state, reader.select.called

    return look


def test_evidence_is_read_after_each_pause_and_readiness_shows_at_once(look):
    assert look(100.1) == ("waiting", False)
    assert look(100.6) == ("waiting", True)
    assert look(101.0) == ("waiting", False)
    assert look(101.2) == ("waiting", True)
    assert look(101.3, pods=1) == ("ready", False)


@pytest.mark.parametrize("case", [{"deadline": 102}, {"reference": "Deployment/web"}], ids=str)
def test_look_that_may_be_the_only_one_reads_the_evidence(look, case):
    assert look(100.1, **case) == ("waiting", True)


def test_new_crd_that_discovery_lists_is_ready_unread():
    check, reader, discovery = health.check_for(widget_crd("example.test")), Mock(), Mock()
    check.is_new, discovery.lists.return_value = True, True

    verdict = health.Health(reader, discovery, Mock(), waiting_since=0).judge(check, 0, 2e9)

    assert (verdict.state, reader.read.called) == ("ready", False)


def test_new_crd_that_discovery_lacks_is_read_only_now_and_then(monkeypatch):
    crd, clock, reader, discovery = widget_crd("example.test"), Mock(), Mock(), Mock()
    monkeypatch.setattr(health, "time", clock)
    discovery.require.return_value = Resource(crd["apiVersion"], crd["kind"], "crds", False)
    discovery.lists.return_value, reader.read.return_value = False, crd
    check = health.check_for(crd).model_copy(update={"is_new": True})
    judge = health.Health(reader, discovery, Mock(), waiting_since=100).judge

    def reads_by(at):
        clock.time.return_value = at
        assert judge(check, 0, 110).state == "waiting"
        return reader.read.call_count

    assert list(map(reads_by, [100, 102, 103.5, 104, 107.5, 108])) == [0, 0, 1, 1, 2, 3]


def test_new_crd_whose_kind_is_taken_fails_with_the_servers_reason(app, group):
    first = widget_crd(group)
    app.deploy(first)
    second = edited(first, "metadata.name", f"gadgets.{group}")
    second["spec"]["names"] |= {"plural": "gadgets", "singular": "gadget"}

    assert "is already in use" in app.refusal(first, second)
