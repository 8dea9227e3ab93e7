"""A PLC is an operator, and none of its commands is obeyed twice or late."""

import pytest

from tests.support import modbus
from tests.support.modbus import command, holds_of


def test_a_plc_runs_a_set_up_and_each_step_is_an_event(start):
    station = start()
    assert station.ask("job", job="Klemme ä", order="A-1", quantity=50) == ""
    station.sees(job="Klemme ä", order="A-1", teach_in=modbus.TEACHING)
    station.teach_in()
    seen = station.sees(verdict=modbus.TEACH, good=0, permit=0, teach_in=modbus.UNCONFIRMED)
    assert holds_of(seen) == {"unconfirmed"}
    assert station.ask("confirm") == ""
    station.sees(permit=1, teach_in=modbus.JUDGING)
    assert station.status.batch.quantity == 50
    assert station.ask("teach", quick=True) == ""
    assert station.status.teach_crimps < 5
    assert station.ask("batch") == ""
    assert station.status.batch is None
    for kind in ("job", "confirm", "teach", "batch"):
        (event,) = station.events(kind)
        assert (event["via"], event["user"], event["ok"]) == ("modbus", "PLC 127.0.0.1", True)


@pytest.mark.parametrize("writers", [(), ("192.0.2.1", "2001:db8::1")])
def test_an_address_that_is_not_listed_may_only_read(start, writers):
    station = start(writers=writers).set_up()
    seen = station.sees(permit=1)
    assert station.refused(*command(seen.ticket, "teach")) == modbus.ILLEGAL_FUNCTION
    assert station.refused(*modbus.announcement(seen.seq, "L-1")) == modbus.ILLEGAL_FUNCTION
    verdict = station.crimp()
    assert (verdict["verdict"], verdict["part"]) == ("ok", None)


def test_a_plc_cannot_confirm_a_doubtful_teach_in(station):
    assert station.ask("teach") == ""
    station.teach_in(gain=0.8)
    station.sees(teach_in=modbus.DOUBTFUL)
    assert station.ask("confirm") == "teach_doubtful"
    station.assert_held("unconfirmed")
    assert [event["ok"] for event in station.events("confirm")] == [True, False]


@pytest.mark.parametrize("users", [False, True])
def test_a_plc_has_an_operators_rights_with_users_or_without(station, users):
    station.do("recipes", recipes=[{"job": "A-12", "wire": "0.35"}])
    if users:
        station.do("add_user", name="Engineer", role="engineer", new_pin="4711")
    assert station.ask("job", job="A-21") == "engineer_needed"
    for answer in ("", "", "engineer_needed"):
        station.crimp("no_wire")
        assert station.ask("acknowledge") == answer
    assert "rejects_in_a_row" in holds_of(station.plc.read())


def test_a_command_that_stays_in_the_plcs_registers_is_obeyed_once(start):
    station = start().set_up()
    station.crimp("no_wire")
    write = command(station.sees(holds=1 << 8).ticket, "acknowledge")
    station.plc.write(*write)
    station.sees(permit=1, answer=modbus.DONE)
    station.crimp("no_wire")
    station.plc.write(*write)
    station.assert_held("reject")
    station = start()
    assert station.refused(*write) == modbus.ILLEGAL_VALUE
    station.assert_held("reject")
    assert len(station.events("acknowledge")) == 1


def test_a_command_is_refused_if_the_station_has_moved_on_from_what_the_plc_read(station):
    before_reject = station.plc.read().ticket
    station.crimp("no_wire")
    assert station.refused(*command(before_reject, "acknowledge")) == modbus.ILLEGAL_VALUE
    assert station.ask("acknowledge") == station.ask("teach") == ""
    while_teaching = station.plc.read().ticket
    station.teach_in()
    assert station.refused(*command(while_teaching, "confirm")) == modbus.ILLEGAL_VALUE


def test_a_write_that_makes_no_sense_changes_nothing(station):
    ticket = station.plc.read().ticket
    address, teach = command(ticket, "teach")
    assert station.refused(address, teach[:4] + (99).to_bytes(2)) == modbus.ILLEGAL_VALUE
    assert station.refused(*command(ticket, "job")) == modbus.ILLEGAL_VALUE
    assert station.refused(address + 2, teach[4:]) == modbus.ILLEGAL_ADDRESS
    assert station.refused(address, teach + b"\0\0") == modbus.ILLEGAL_ADDRESS
    assert station.refused(1, b"\0\1") == modbus.ILLEGAL_ADDRESS
    station.plc.write(address, bytes(6))
    assert station.sees(answer=0, teach_in=modbus.JUDGING).ticket == ticket
    station.plc.write(address, teach[:6])
    station.sees(answer=modbus.DONE, teach_in=modbus.TEACHING)
