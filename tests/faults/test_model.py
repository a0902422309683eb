import pytest

from faults import model
from onceward.jobs.states import TRANSITIONS


def test_the_model_has_each_move_of_the_job_table_and_no_other():
    assert model.promela().count(":: now.row[j] == ") == len(TRANSITIONS)


@pytest.mark.interop
def test_no_order_of_repeats_revocation_and_crashes_breaks_a_promise():
    verdict = model.check()
    assert (verdict.broken, verdict.unreached) == (None, [])


@pytest.mark.interop
@pytest.mark.parametrize(
    ("safeguard", "promise"),
    [
        ("DURABLE_FIRST", "at_most_once"),
        ("USES_CHECKED_ON_TURN", "within_its_uses"),
        ("REVOCATION_CHECKED_ON_TURN", "not_after_revocation"),
    ],
)
def test_the_search_finds_what_a_missing_safeguard_lets_happen(safeguard, promise):
    assert model.check(without=safeguard).broken == promise
