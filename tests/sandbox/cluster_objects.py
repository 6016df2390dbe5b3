"""The smallest valid objects, for the tests of the sandbox's cluster."""


def manifest(api_version, kind, namespace, name="it", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def pod_spec(image="app:1", **fields):
    return {"containers": [{"name": "app", "image": image}], **fields}


def pod(namespace, image="app:1", **fields):
    return manifest("v1", "Pod", namespace, spec=pod_spec(image, **fields))


def workload(kind, namespace, template=None, **fields):
    labels = {"app": "it"}
    template = {"metadata": {"labels": labels}, "spec": template or pod_spec()}
    spec = {"selector": {"matchLabels": labels}, "template": template, **fields}
    return manifest("apps/v1", kind, namespace, spec=spec)


def service(namespace, **fields):
    return manifest("v1", "Service", namespace, spec={"ports": [{"port": 443}], **fields})


def claim_spec(**fields):
    return {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        **fields,
    }


def await_status(kube, obj, predicate):
    """The object's status, once `predicate` holds for it."""

    def matching():
        metadata = obj["metadata"]
        status = kube.get(obj["kind"], metadata["name"], metadata.get("namespace")).get("status")
        return status if status and predicate(status) else None

    return kube.wait_for(matching)


def condition(status, kind):
    return next((it for it in status.get("conditions", []) if it["type"] == kind), {})


def holds(kind):
    return lambda status: condition(status, kind).get("status") == "True"
