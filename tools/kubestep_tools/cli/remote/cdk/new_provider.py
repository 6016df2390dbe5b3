"""Stands in for the provider that `replaceKubectlHandler` has yet to deploy.

It has no release and can plan nothing, but the templates alone show what the switch will do.
"""

from collections.abc import Iterator

from kubestep.aws import explained
from kubestep.store.bucket import Store
from kubestep_tools.cli.flags import Connection
from kubestep_tools.cli.remote.provider import NoProviderError, Provider


class NewProvider(Provider):
    """A provider in the user's account and region, with an empty store and no state machine."""

    def __init__(self, connection: Connection, lack: NoProviderError) -> None:
        """`lack` is the error for templates that will not deploy one either."""
        super().__init__(connection)
        self.store, self.lack = _EmptyStore(None, ""), lack

    def _from_exports(self) -> tuple[str, str]:
        with explained("STS"):
            caller = self.client("sts").get_caller_identity()
        partition, region = caller["Arn"].split(":")[1], self._clients.region
        return f"arn:{partition}:states:{region}:{caller['Account']}:stateMachine:new", ""


def provider_for_templates(connection: Connection) -> Provider:
    """Returns the deployed provider, or the stand-in if the region has none."""
    try:
        return Provider(connection)
    except NoProviderError as lack:
        return NewProvider(connection, lack)


class _EmptyStore(Store):
    def _download(self, key: str) -> None:
        return None

    def keys(self, prefix: str, after: str = "") -> Iterator[str]:
        return iter(())
