"""The Verify step waits until what the next wave needs is ready.

After the last wave it waits for everything and reads the outputs. Only then may Prune delete
anything, so a failed rollout costs no object.
"""

from typing import NamedTuple

from kubestep.engine import route
from kubestep.engine.verify.dependencies import check_dependency
from kubestep.engine.verify.outputs import OutputReader, check_outputs_fit
from kubestep.features.teardown.wait import check_finalizers
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.objects.identity import Identity
from kubestep.run.driver import Address
from kubestep.run.plan import Check
from kubestep.run.pointer import Pointer
from kubestep.store.record import OutputSource
from kubestep.wiring.cluster_step import ScheduledStep
from kubestep.wiring.step import step


class _Output(NamedTuple):
    name: str
    source: OutputSource

    @property
    def identity(self) -> Identity:
        """The name under which a failure is reported."""
        return Identity("", f"Outputs.{self.name}", "", "")


@step("Verify", ScheduledStep)
def handler(this: ScheduledStep) -> Pointer:
    """Waits for the wave, and goes on to the next one, to Prune or to Finish."""
    run, schedule, values = this.run, this.schedule, this.reporter.report.outputs
    pointer, leg = run.pointer, run.leg
    is_last = pointer.wave == len(schedule.waves) - 1
    outputs = [_Output(*item) for item in leg.settings.outputs.items()] if is_last else []
    layers: list[list[Check | _Output]] = [[*schedule.waves[pointer.wave].checks], [*outputs]]
    reader = OutputReader(
        run, this.records, this.others, this.drivers, this.scrubber, this.skipper, values
    )

    def attempt(item: Check | _Output) -> None:
        if isinstance(item, _Output):
            reader.read(*item)
        elif item.reference is not None:
            check_dependency(item.identity, item.reference, leg, this.drivers, this.skipper)
        elif item.served_for:
            check_finalizers(item, this.drivers.of(item.identity), run.spec.timeout)
        elif leg.rights.carries_on:
            # It reports what is not ready, and fails no stack over that.
            _check(this, item)
        else:
            with this.skipper.unless_owed(item.identity, is_check=True):
                _check(this, item)

    unfinished = this.work(layers, attempt, awaits_readiness=True)
    _keep_logs(this, schedule.waves[pointer.wave].checks)
    if unfinished:
        return unfinished
    if outputs and not leg.rights.carries_on:
        check_outputs_fit(this.store, run, values)
    return route.after_checks(run, schedule)


def _keep_logs(this: ScheduledStep, checks: list[Check]) -> None:
    """Only the first failure says where the logs are, since an answer has little room."""
    failures = {it.identity: it for it in this.reporter.report.results if it.effect == "failed"}
    if kept := this.log_keeper.keep([check for check in checks if check.identity in failures]):
        first = failures[kept[0].identity]
        first.reason = this.log_keeper.with_hint(first.reason)


def _check(this: ScheduledStep, check: Check) -> None:
    driver = this.drivers.of(check.identity)
    if check.may_be_absent and driver.read(Address(check.identity, check.api_version)) is None:
        return
    verdict = driver.health(check)
    if verdict.is_last_try:
        this.log_keeper.keep([check])
    if verdict.state == "waiting":
        raise TransientError(verdict.reason)
    if verdict.state == "failed":
        raise KubestepError(verdict.reason)
    if verdict.reason:
        this.reporter.warn(check.identity, verdict.reason)
