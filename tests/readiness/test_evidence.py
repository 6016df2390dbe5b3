"""A waiting workload is read at every look, and its pods and Events less often."""

from unittest.mock import Mock

from kubestep.kube import health
from kubestep.kube.client.discovery import Resource
from tests.objects import deployment

WEB = deployment("web", "shop", replicas=1)
WEB["metadata"] |= {"uid": "1", "generation": 1}
COUNTS = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")


def test_evidence_is_read_again_after_a_pause_and_readiness_shows_at_once(monkeypatch):
    clock, reader, discovery = Mock(), Mock(), Mock()
    monkeypatch.setattr(health, "time", clock)
    discovery.require.return_value = Resource("apps/v1", "Deployment", "deployments", True)
    reader.select.return_value = []
    judge = health.Health(reader, discovery, Mock()).judge

    def look(at, pods):
        clock.time.return_value = at
        status = {"observedGeneration": 1, **dict.fromkeys(COUNTS, pods)}
        reader.read.return_value = WEB | {"status": status}
        reader.select.reset_mock()
        return judge(health.check_for(WEB), 0, 2e9).state, reader.select.called

    assert look(100.0, pods=0) == ("waiting", True)
    assert look(100.4, pods=0) == ("waiting", False)
    assert look(100.6, pods=0) == ("waiting", True)
    assert look(100.7, pods=1) == ("ready", False)
