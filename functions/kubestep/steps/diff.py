"""The Diff step compares the target with the cluster, and decides about every object.

Its decisions go to the store, for Order to arrange.
"""

from collections.abc import Iterator
from functools import partial

from kubestep.features.charts.hooks.placement import operation_on, stored_hooks
from kubestep.model.objects.identity import Identity, Object
from kubestep.run.hooks import Hook, hooks_due
from kubestep.run.plan import Decision, Decisions
from kubestep.run.pointer import Pointer
from kubestep.wiring.cluster_step import ClusterStep
from kubestep.wiring.step import step


@step("Diff", ClusterStep)
def handler(this: ClusterStep) -> Pointer:
    """Decides about as many objects as there is time for, and goes on to Order after the last."""
    run = this.run
    this.store.prefetch(*{run.leg.target, run.base_key})
    this.driver_context.served.add(this.records.target.kinds)
    decider = this.decider(written_first=partial(_pre_hooks, this))
    pointer = this.work(decider.layers, decider.decide, may_carry_on=False)
    pointer = pointer or run.pointer.then("Order")
    if pointer.next == "Order" or (pointer.next == "Diff" and decider.decisions):
        part = Decisions(items=decider.decisions, target=this.records.target.without_objects())
        part.target.kinds = this.driver_context.served.built_in()
        this.store.write(run.keys.decisions(pointer.plan, pointer.parts), part)
        pointer.parts += 1
    if pointer.next != "Order":
        return pointer
    faults = decider.last_faults(_stored_decisions(this, pointer), _hooks(this))
    return pointer.failed(faults, then="Order") if faults else pointer


def _stored_decisions(this: ClusterStep, pointer: Pointer) -> Iterator[Decision]:
    for key in this.run.keys.all_decisions(pointer.plan, pointer.parts):
        yield from this.store.read(key, Decisions).items


def _hooks(this: ClusterStep) -> Iterator[Identity]:
    for due in _hooks_due(this).values():
        yield from (hook.identity for hook in due)


def _pre_hooks(this: ClusterStep) -> list[Object]:
    due = _hooks_due(this)
    return [hook.object for event in due if event.startswith("pre-") for hook in due[event]]


def _hooks_due(this: ClusterStep) -> dict[str, list[Hook]]:
    hooks = stored_hooks(this.store, this.run, this.records.target)
    return hooks_due(operation_on(this.run.leg), hooks)
