import pytest

from tests.faults.witness import Witness

pytest.register_assert_rewrite("tests.faults.matrix", "tests.faults.scenarios")


@pytest.fixture
def witness(sandbox, stack):
    return Witness(sandbox, stack.resource("App"))
