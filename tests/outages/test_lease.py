"""One look at the lock is good for a short while, counted from when it was asked for."""

import time
from unittest.mock import Mock

import pytest

from kubestep.engine.harness.lease import Lease
from kubestep.engine.harness.run import Run
from kubestep.model.errors import SupersededError
from kubestep.run.pointer import Pointer
from kubestep.run.spec import RunSpec
from kubestep.store.head import LEASE_SECONDS, Head, Lock
from kubestep.store.names import Release

RELEASE = Release("prod", "shop/App")


def locked_by(run):
    lock = Lock(run=run, execution=run, action="apply", stack_id=None, since=0)
    return Head(cluster=RELEASE.cluster, release=RELEASE.name, lock=lock)


def test_head_that_was_fetched_before_a_slow_read_of_the_spec_allows_no_write():
    store = Mock(head=Mock(side_effect=[locked_by("ours"), locked_by("newer")]))
    spec = RunSpec.model_construct(release=RELEASE)
    lease = Lease(store, Run(Pointer(run="ours"), spec, time.time() - LEASE_SECONDS - 1))
    lease.confirm()

    with pytest.raises(SupersededError):
        lease.confirm()
