import pytest

from kubestep.model.manifest import Source, read_manifest
from tests.public_files import CORPUS, needs_corpus

LARGEST_INLINE = 51_200
# These become ready only with a controller or a server that the sandbox's node cannot run.
NEVER_READY = ("aws-lbc-2048-example", "metrics-server")


def _live(kube, declared, namespace):
    group = declared["apiVersion"].rpartition("/")[0]
    kind, metadata = f"{declared['kind']}.{group}".rstrip("."), declared["metadata"]
    return kube.get(kind, metadata["name"], metadata.get("namespace", namespace))


@needs_corpus
@pytest.mark.parametrize("path", sorted(CORPUS.glob("*.yaml")), ids=lambda path: path.stem)
def test_real_manifest_is_created_left_alone_and_deleted(sandbox, stack, kube, namespace, path):
    text = path.read_text()
    objects = [each.obj for each in read_manifest([Source(path.name, text)], {})[0]]
    is_large = len(text) > LARGEST_INLINE
    properties = {"ManifestS3Uri": sandbox.upload(text)} if is_large else {"Manifest": text}
    properties |= {"Namespace": namespace, "Wait": not path.name.startswith(NEVER_READY)}
    resource = stack.resource("App")
    try:
        created = resource.create(**properties)
        assert created.ok, created.reason
        assert all(_live(kube, obj, namespace) for obj in objects)

        with sandbox.cluster_requests() as requests:
            again = resource.update(**properties)
        assert again.ok, again.reason
        assert (requests.writes, again.data["Revision"]) == ([], "1")
    finally:
        deleted = resource.delete()
    assert deleted.ok, deleted.reason
    assert [obj["metadata"] for obj in objects if _live(kube, obj, namespace)] == [], deleted.reason
