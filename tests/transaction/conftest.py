import pytest

from tests.transaction.staging import Release


@pytest.fixture(scope="module", autouse=True)
def short_pauses(sandbox):
    sandbox.machine.scale_waits(0.05)
    yield
    sandbox.machine.scale_waits(1)


@pytest.fixture
def app(sandbox, stack, namespace):
    return Release(sandbox, stack, namespace)
