"""Lets go of what the target lacks, in reverse order, each layer gone before the next."""

from kubestep.model.plan import Check, Removal
from kubestep.model.pointer import Pointer
from kubestep.runtime.batches import Batches
from kubestep.runtime.letting_go import let_go
from kubestep.runtime.run import Run
from kubestep.runtime.step import step


@step("Prune")
def handler(run: Run) -> Pointer:
    schedule = run.schedule
    layers: list[list[Check | Removal]] = [
        [*layer] for layer in (*schedule.removals, schedule.expiring)
    ]

    def attempt(item: Check | Removal) -> None:
        if isinstance(item, Removal):
            let_go(run, item)
        else:
            run.drivers.of(item.identity).let_expire(item)

    return Batches(run, layers, attempt, lambda item: item.identity).work() or run.pointer.then(
        "Finish"
    )
