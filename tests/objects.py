"""Small Kubernetes objects for tests. One without a namespace gets the resource's."""

import json

GOOD_IMAGE = "example.test/app:1"
MISSING_IMAGE = "example.test/app:missing"
CRASHING_IMAGE = "example.test/app:crash"


def manifest(*objects):
    return json.dumps(objects)


def make(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def annotated(obj, annotations):
    merged = obj["metadata"].get("annotations", {}) | annotations
    return obj | {"metadata": obj["metadata"] | {"annotations": merged}}


def uid(obj):
    return obj["metadata"]["uid"]


def namespace_named(name):
    return make("v1", "Namespace", name)


def config_map(name, namespace=None, **data):
    return make("v1", "ConfigMap", name, namespace, data=data or {"key": "value"})


def secret(name, namespace=None, **data):
    return make("v1", "Secret", name, namespace, stringData=data)


def storage_class(name, **parameters):
    return make(
        "storage.k8s.io/v1",
        "StorageClass",
        name,
        provisioner="ebs.csi.aws.com",
        parameters=parameters,
    )


def pod_template(app, image=GOOD_IMAGE, **spec):
    containers = [{"name": "main", "image": image}]
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": containers, **spec}}


def deployment(name, namespace=None, image=GOOD_IMAGE, app=None, **spec):
    """`app` is the selector's label, which is immutable."""
    app = app or name
    spec = {"selector": {"matchLabels": {"app": app}}, "template": pod_template(app, image), **spec}
    return make("apps/v1", "Deployment", name, namespace, spec=spec)


def stateful_set(name, namespace=None, image=GOOD_IMAGE, **spec):
    return deployment(name, namespace, image, serviceName=name, **spec) | {"kind": "StatefulSet"}


def job(name, namespace=None, image=GOOD_IMAGE, **spec):
    template = pod_template(name, image, restartPolicy="Never")
    return make("batch/v1", "Job", name, namespace, spec={"template": template, **spec})


def service(name, namespace=None, **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 80}], **spec}
    return make("v1", "Service", name, namespace, spec=spec)


def volume_claim(name, namespace=None, size="1Gi", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    return make("v1", "PersistentVolumeClaim", name, namespace, spec=spec)


def cluster_role(name):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    return make("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=rules)


def role_binding(name, cluster_role_name, namespace=None, group="readers"):
    rbac = "rbac.authorization.k8s.io"
    return make(
        f"{rbac}/v1",
        "RoleBinding",
        name,
        namespace,
        roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": cluster_role_name},
        subjects=[{"apiGroup": rbac, "kind": "Group", "name": group}],
    )


def widget_crd(group, **spec_properties):
    """Defines `Widget` in a group of the test's own, such as `f"{unique}.example.test"`."""
    spec = {"type": "object", "properties": {"size": {"type": "integer"}, **spec_properties}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return make(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"widgets.{group}",
        spec={
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    )


def widget(group, name, namespace=None, **spec):
    return make(f"{group}/v1", "Widget", name, namespace, spec={"size": 1, **spec})
