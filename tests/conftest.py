import secrets

import pytest

from kubestep_tools.sandbox.sandbox import Sandbox

SHOWN_LOG_CHARACTERS = 30_000


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox() as running:
        yield running


@pytest.fixture(autouse=True)
def _no_function_outlives_its_test(request):
    """One whose execution was stopped goes on, and the next test would see its requests."""
    running = request.getfixturevalue("sandbox") if "sandbox" in request.fixturenames else None
    yield
    if running and running.machine.is_idle():
        running.kube.wait_for(running.lambdas.is_idle)


@pytest.fixture
def kube(sandbox):
    return sandbox.kube


@pytest.fixture
def stack(sandbox):
    return sandbox.stack()


@pytest.fixture
def unique():
    """A suffix for names. It starts with a letter, so that YAML never reads it as a number."""
    return f"u{secrets.token_hex(4)}"


@pytest.fixture
def namespace(kube, unique):
    name = f"test-{unique}"
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Adds what the functions logged during a failed test to its report."""
    values = getattr(item, "funcargs", {}).values()
    marks = {value: value.log_mark() for value in values if isinstance(value, Sandbox)}
    try:
        return (yield)
    except BaseException:
        for running, mark in marks.items():
            item.add_report_section(
                "call", "function logs", running.logs(mark)[-SHOWN_LOG_CHARACTERS:]
            )
        raise
