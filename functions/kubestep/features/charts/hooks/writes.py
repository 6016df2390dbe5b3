"""Tells what a hook's pod wrote with kubectl from what a person did.

The server records both under kubectl's name, and only the time says which. So after an event, the
entries of that time are given a name of their own, and drift checks leave their fields alone.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

from kubestep.features.charts.cluster import ChartDriver
from kubestep.model.errors import AccessError, RejectedError, WebhookDownError
from kubestep.model.fields import fieldsets, managers
from kubestep.model.fields.additions import is_by_hand
from kubestep.model.fields.fieldsets import Manager
from kubestep.model.objects.identity import Identity, Object
from kubestep.run.driver import PARALLEL_REQUESTS, Address
from kubestep.run.hooks import HOOK_MANAGER


def credit_to_hooks(driver: ChartDriver, objects: Iterable[Object], since: float) -> None:
    """Renames the field managers of people's tools that have written to the objects since then."""
    # The hooks may have made kinds and Namespaces.
    driver.refresh()
    objects = list(objects)
    surveyed = driver.survey(list(map(Address.of, objects)))

    def credit(obj: Object) -> None:
        with suppress(AccessError, RejectedError, WebhookDownError):
            identity = Identity.of(obj)
            seen = surveyed[identity] if identity in surveyed else driver.find_metadata(obj)
            # A hook writes to few objects or none, and only those are read whole.
            is_written = seen and credited(seen, since) != fieldsets.managers_of(seen)
            if live := is_written and driver.find(obj):
                driver.amend(live, {"metadata": {"managedFields": credited(live, since)}})

    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        list(pool.map(credit, objects))


def credited(live: Object, since: float) -> list[Manager]:
    """Returns the object's field managers, with those entries under the hooks' name."""
    entries: dict[tuple[str, ...], Manager] = {}
    for entry in fieldsets.managers_of(live):
        is_new = "time" in entry and datetime.fromisoformat(entry["time"]).timestamp() >= int(since)
        hooks = {"manager": HOOK_MANAGER, "operation": "Update"}
        # Times are whole seconds, so Helm's last write can look new. It needs its fields back.
        is_hooks = is_new and is_by_hand(entry) and entry["manager"] != managers.HELM_MANAGER
        named: Manager = entry | hooks if is_hooks else entry
        if twin := entries.get(managers.key_of(named)):
            named = named | {"fieldsV1": fieldsets.union(twin["fieldsV1"], named["fieldsV1"])}
        entries[managers.key_of(named)] = named
    return list(entries.values())
