"""Deletes what a change that is being undone has made, but not the data that it has come by."""

from typing import Protocol, runtime_checkable

from kubestep.drivers.protocol import Driver
from kubestep.model.guards import has_volumes
from kubestep.model.identity import Object


@runtime_checkable
class _KnowsVolumes(Protocol):
    def delete_without_volumes(self, live: Object) -> None: ...


def deleted_without_volumes(driver: Driver, live: Object) -> bool:
    """False if the object has none, and is left to an ordinary delete."""
    if has_volumes(live) and isinstance(driver, _KnowsVolumes):
        driver.delete_without_volumes(live)
        return True
    return False
