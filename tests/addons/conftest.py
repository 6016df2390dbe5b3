import pytest

from tests.addons.site import Site


@pytest.fixture
def site(sandbox, stack, unique):
    yield Site(sandbox, stack, sandbox.eks.add_cluster(unique))
    sandbox.eks.remove_cluster(unique)
