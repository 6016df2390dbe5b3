"""What the deployed functions send to X-Ray."""

import json

import pytest

from tests.deployed.stacks import Stack, one_release
from tests.objects import manifest, secret

pytestmark = pytest.mark.xdist_group("deployed")


def test_traces_hold_no_payloads(account, provider):
    stack, traces = Stack(account, "traced"), account.traces
    traces.segments.clear()

    status = stack.create(one_release(Manifest=manifest(secret("traced", key="hunter3"))))
    failed = account.clients["lambda"].invoke(
        FunctionName=provider.outputs()["ServiceToken"], Payload=json.dumps({"key": "hunter3"})
    )

    assert (status, "FunctionError" in failed) == ("CREATE_COMPLETE", True), stack.failures()
    account.cluster.kube.wait_for(lambda: any(it.get("fault") for it in traces.segments))
    assert len(traces.segments) >= 7
    for segment in traces.segments:
        assert segment.keys().isdisjoint({"metadata", "http", "aws", "subsegments"})
        assert "hunter3" not in json.dumps(segment)
