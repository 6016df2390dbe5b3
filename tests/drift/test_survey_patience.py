"""A survey's patience with an object counts from that object's first failure."""

from unittest.mock import Mock

import pytest

from kubestep.features.drift import survey
from kubestep.model.errors import TransientError

PATIENCE = 15
BLIP = TransientError("The cluster gave no answer.")


@pytest.mark.parametrize(
    ("failures", "result"), [(1, None), (2, BLIP)], ids=["one slow failure", "lasting"]
)
def test_slow_failure_is_tried_once_more(monkeypatch, failures, result):
    clock, checker, outcomes = Mock(), Mock(), iter([BLIP] * failures)
    clock.time.return_value = 1000
    monkeypatch.setattr(survey, "time", clock)

    def decide(_):
        clock.time.return_value += 2 * PATIENCE
        if error := next(outcomes, None):
            raise error

    checker.decider.decide.side_effect = decide

    assert survey._decide(checker, Mock(), PATIENCE) is result
    assert checker.decider.decide.call_count == 2
