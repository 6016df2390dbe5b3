from pathlib import Path

import pytest

from kubestep_tools.sandbox.sandbox import Sandbox

APP = Path(__file__).parent / "app"


@pytest.fixture(scope="package")
def probe():
    """A sandbox that runs the tiny app in this folder, started by a user with an AWS profile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_PROFILE", "production")
        patch.setenv("USERS_OWN_SETTING", "1")
        with Sandbox(APP, {"Greeting": "hi"}, wait_scale=0.001) as running:
            patch.undo()
            yield running


@pytest.fixture
def resource(probe):
    return probe.stack().resource("Thing")
