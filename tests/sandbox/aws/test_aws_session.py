import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.sandbox.aws.conftest import APP

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads the processes in /proc"),
    pytest.mark.xdist_group("probe"),
]

RUNNER = """
import pathlib, sys
from kubestep_tools.sandbox.session import run_command
sys.exit(run_command(sys.argv[2:], pathlib.Path(sys.argv[1])))
"""
COMMAND = """
import json, os, signal, subprocess, sys, time, boto3
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
subprocess.Popen(["sleep", "600"])
subprocess.run(["kubectl", "get", "namespace", "default"], check=True, capture_output=True)
boto3.client("s3").put_object(Bucket=os.environ["KUBESTEP_BUCKET"], Key="second-sandbox")
print(json.dumps(dict(os.environ)), flush=True)
time.sleep(600)
"""


def start(folder, *command):
    environment = os.environ | {"TMPDIR": str(folder), "AWS_PROFILE": "production"}
    argv = [sys.executable, "-c", RUNNER, APP, *command]
    return subprocess.Popen(argv, env=environment, stdout=subprocess.PIPE, start_new_session=True)


def living():
    """Each process's id, and its parent's."""
    parents = {}
    for pid in filter(str.isdigit, (entry.name for entry in Path("/proc").iterdir())):
        with suppress(OSError):
            state, parent = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(pid)] = int(parent)
    return parents


def descendants(pid, parents):
    children = {child for child, parent in parents.items() if parent == pid}
    return children.union(*(descendants(child, parents) for child in children))


def test_a_second_sandbox_passes_on_signals_and_leaves_nothing(probe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    with start(folder, sys.executable, "-c", COMMAND) as session:
        try:
            inside = json.loads(session.stdout.readline())
            started = descendants(session.pid, living())
        finally:
            session.terminate()
    assert session.returncode == 7
    assert "AWS_PROFILE" not in inside
    assert inside["KUBESTEP_SERVICE_TOKEN"] == probe.service_token
    assert inside["AWS_ENDPOINT_URL"] != probe.endpoint_url
    assert not probe.client("s3").list_objects_v2(Bucket=probe.bucket, Prefix="second")["KeyCount"]
    assert len(started) >= 8
    probe.kube.wait_for(lambda: not started & living().keys())
    assert not Path(inside["KUBECONFIG"]).exists()


def test_a_signal_during_the_start_leaves_nothing(probe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    with start(folder, "true") as session:
        probe.kube.wait_for(lambda: any(folder.glob("*/cluster/etcd.log")))
        started = descendants(session.pid, living())
        session.terminate()
    assert session.returncode == 128 + signal.SIGTERM
    probe.kube.wait_for(lambda: not started & living().keys())
    assert not list(folder.iterdir())
