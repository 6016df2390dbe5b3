"""One case is a scenario, one of its writes and a way to break it. This plays and judges cases."""

import json
from typing import NamedTuple

from tests.faults.injection import DYING, PASSING, REFUSED, UNAVAILABLE, Breakage, Injector, Write
from tests.faults.scenarios import Scenario, Trial

_SHORT_TIMEOUT = 60


class Case(NamedTuple):
    scenario: Scenario
    write: Write
    breakage: Breakage

    def __str__(self):
        return f"{self.scenario.name}: {self.write}: {self.breakage.name}"


def cases_of(sandbox, namespace, scenario):
    """Plays the scenario with no fault, to learn its writes."""
    trial = Trial(sandbox, namespace, scenario)
    injector = Injector(trial.token)
    with sandbox.intercept(injector):
        answer = trial.send().wait()
    _assert_ended_as_meant(trial, answer)
    writes = sorted(injector.writes)
    return [Case(scenario, w, breakage) for w in writes for breakage in _breakages(scenario, w)]


def _breakages(scenario, write):
    yield from PASSING
    # An answer that CloudFormation refuses for good leaves nothing to judge.
    if write.service != "cloudformation":
        yield REFUSED
        if scenario.name == "update":
            yield from [UNAVAILABLE, DYING] if write.service == "kubernetes" else [UNAVAILABLE]


def play(sandbox, namespace, case):
    trial = Trial(sandbox, namespace, case.scenario)
    injector = Injector(trial.token, case.write, case.breakage)
    with sandbox.intercept(injector):
        timeout = _SHORT_TIMEOUT if case.breakage is UNAVAILABLE else None
        answer = trial.send(TimeoutSeconds=timeout).wait(timeout=900)
    try:
        assert injector.hits, f"the write was never made: {list(map(str, injector.writes))}"
        _assert_one_answer(case, answer)
        if case.breakage.lasts:
            _assert_is_mended(trial, answer, case.breakage)
        else:
            _assert_ended_as_meant(trial, answer)
    except AssertionError as error:
        error.add_note(f"{trial.token} was answered {answer.status}: {answer.reason}")
        raise


def _assert_one_answer(case, answer):
    """Nobody can know that an answer arrived if its reply is lost, so then it is said again."""
    answers = answer.pending.answers
    may_repeat = case.write.service == "cloudformation" and case.breakage.fault.takes_effect
    assert len(answers) == (2 if may_repeat else 1)
    assert len({json.dumps(each.body) for each in answers}) == 1
    if execution := answer.execution:
        assert execution["status"] == ("SUCCEEDED" if answer.ok else "FAILED")


def _assert_ended_as_meant(trial, answer):
    """A fault that passes must make no difference at all."""
    scenario = trial.scenario
    assert answer.ok == (not scenario.fails_at), answer.reason
    if scenario.fails_at:
        assert scenario.fails_at in answer.reason.partition(": ")[0]
        assert ". Restored " in answer.reason
    trial.assert_is_at(scenario.new if answer.ok else scenario.old)


def _assert_is_mended(trial, answer, breakage):
    """Either the run ended cleanly, or its answer names `reconcile`, and that is enough."""
    scenario = trial.scenario
    causes = filter(None, [breakage.shows_as, scenario.fails_at])
    assert answer.ok or any(cause in answer.reason for cause in causes)
    assert not (answer.ok and scenario.fails_at)
    if "Nothing was changed" in answer.reason or ". Restored " in answer.reason:
        assert trial.values() == scenario.old[0]
    if "Not restored:" in answer.reason:
        old, now = scenario.old[0], trial.values()
        for name in {name for name, _ in old.items() ^ now.items()}:
            assert f"/{name}-{trial.token}: " in answer.reason.partition("Not restored:")[2]
    if "`reconcile`" in answer.reason:
        execution = trial.reconcile()
        assert execution["status"] == "SUCCEEDED", execution.get("cause")
    trial.assert_is_at(scenario.new if answer.ok else scenario.old)
