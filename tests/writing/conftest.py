import pytest

from tests.objects import make, storage_class
from tests.writing.building import RBAC, App


@pytest.fixture
def app(stack, namespace):
    return App(stack.resource("App"), namespace)


@pytest.fixture
def other_app(sandbox, namespace):
    """A resource of another stack, in the same namespace."""
    return App(sandbox.stack().resource("Other"), namespace)


@pytest.fixture
def renamed(stack, namespace):
    """`app` under a new logical id."""
    return App(stack.resource("Renamed"), namespace)


@pytest.fixture
def group(unique):
    return f"{unique}.example.test"


@pytest.fixture
def binding_class(kube, unique):
    """The name of a StorageClass whose claims are bound without waiting for a pod."""
    kube.create(storage_class(unique))
    return unique


@pytest.fixture
def tenant(sandbox, kube, namespace, unique):
    """The ARN of a role that may not list or watch, and has no right outside the namespace."""
    verbs = ["get", "create", "update", "patch", "delete"]
    rules = [{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": verbs}]
    kube.create(make(f"{RBAC}/v1", "Role", "tenant", namespace, rules=rules))
    reference = {"apiGroup": RBAC, "kind": "Role", "name": "tenant"}
    subjects = [{"apiGroup": RBAC, "kind": "Group", "name": unique}]
    binding = make(f"{RBAC}/v1", "RoleBinding", "tenant", namespace, roleRef=reference)
    kube.create(binding | {"subjects": subjects})
    role = f"{sandbox.deployer_role_arn.partition('/')[0]}/{unique}"
    sandbox.eks.grant_access(role, [unique])
    return role
