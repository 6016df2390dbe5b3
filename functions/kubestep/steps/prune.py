"""The Prune step lets go of what the target lacks, once the new revision is ready.

It goes in the reverse order of applying, and each layer is gone before the next starts. Last of
all it lets finished Jobs expire.
"""

from collections.abc import Sequence

from kubestep.engine import route
from kubestep.run.plan import Check, Removal
from kubestep.run.pointer import Pointer
from kubestep.wiring.cluster_step import ScheduledStep
from kubestep.wiring.step import intent, step


@step("Prune", ScheduledStep, reads=intent)
def handler(this: ScheduledStep) -> Pointer:
    """Carries out the removals, and goes on to a chart's last phase or to Finish."""
    schedule = this.schedule
    layers: list[Sequence[Check | Removal]] = [*schedule.removals, schedule.expiring]

    def attempt(item: Check | Removal) -> None:
        if isinstance(item, Removal):
            this.let_go(item)
        else:
            this.drivers.of(item.identity).let_expire(item)

    return this.work(layers, attempt) or route.after_removals(this.run, schedule)
