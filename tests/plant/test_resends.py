import pytest

from crimpwatch_plant.record.opening import open_record
from crimpwatch_plant.record.stations import read_stations, retire
from crimpwatch_plant.record.store import now_ms, store
from crimpwatch_plant.recorder.resends import Resends
from tests.support.made_messages import MadePress


@pytest.fixture
def record(tmp_path):
    with open_record(tmp_path / "record.sqlite", create=True) as database:
        yield database


def asked(record, seconds):
    """Each request of so many seconds, after its time."""
    resends = Resends()
    with record.reading() as connection:
        stations = read_stations(connection, now_ms())
        due = [
            (now, command) for now in range(seconds) for _, command in resends.due(connection, stations, now)
        ]
    return [(now, {key: value for key, value in command.items() if key != "action"}) for now, command in due]


def test_gaps_that_lie_close_share_a_request_which_comes_ever_more_seldom(record):
    press = MadePress()
    verdicts, events = press.verdicts(9), [press.event("warning") for _ in range(2)]
    store(record, [*verdicts[::2], events[1], press.status()])
    both = [{"from_event": 1, "to_event": 1}, {"from_seq": 2, "to_seq": 8}]
    assert asked(record, 100) == [(now, command) for now in (3, 15, 63) for command in both]


def test_a_long_gap_is_asked_for_in_parts_that_reach_past_what_the_press_has_lost(record):
    store(record, [MadePress().status(last_seq=1_000_000, first_seq=500_000)])
    assert [command for _, command in asked(record, 20)] == [
        {"from_seq": 1, "to_seq": 504_999},
        {"from_seq": 1, "to_seq": 519_999},
    ]


def test_nobody_is_told_to_resend_from_a_journal_that_was_replaced(record, caplog):
    press = MadePress()
    store(record, [press.verdicts(3)[2], press.status(journal="another", last_seq=0)])
    assert asked(record, 100) == []
    assert "no longer has" in caplog.text and "crimpwatch-edge resend" not in caplog.text


def test_a_retired_press_is_not_asked(record):
    press = MadePress()
    store(record, [press.verdicts(3)[2], press.status()])
    retire(record, press.station)
    assert asked(record, 100) == []


@pytest.mark.parametrize("status", [{"commands": False}, {"state": "stopped"}, {"backlog": 5000}])
def test_a_press_that_cannot_answer_is_not_asked_and_the_log_says_what_to_do(record, status, caplog):
    press = MadePress()
    store(record, [press.verdicts(3)[2], press.status(**status | {"last_seq": 0})])
    assert asked(record, 100) == []
    assert caplog.text.count("crimpwatch-edge resend --from-seq 1") == 1
