"""Puts an agent together from its config, and takes it apart in the right order."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from crimpwatch_edge.agent import Agent
from crimpwatch_edge.commands import control, from_machine
from crimpwatch_edge.commands.queue import CommandQueue
from crimpwatch_edge.config import Config
from crimpwatch_edge.inputs import Inputs, buttons
from crimpwatch_edge.journal import Journal, JournalReader
from crimpwatch_edge.journal.database import DamagedError
from crimpwatch_edge.journal.intake import Intake
from crimpwatch_edge.machine import Machine, Result
from crimpwatch_edge.outputs import check_gpio
from crimpwatch_edge.presses import Press
from crimpwatch_edge.sources import open_source
from crimpwatch_edge.station.models import Models
from crimpwatch_edge.station.settings import note_config, note_settings
from crimpwatch_edge.station.station import Station
from crimpwatch_edge.system import memory
from crimpwatch_shared.model import Model
from crimpwatch_shared.record.filter import Filter

log = logging.getLogger(__name__)


class UndeliveredError(RuntimeError):
    """A finite source has ended, and the broker has not taken all of its verdicts."""


@contextmanager
def assembled(config: Config, presses: Sequence[Press] = (), *, teach: bool = True) -> Iterator[Agent]:
    """Yields an agent to `run`. If that ends with its source, what is pending is delivered first."""
    state = config.state_directory
    config.screen.check()
    model = Model.load(config.model) if config.model else None
    with ExitStack() as parts:
        parts.enter_context(control.owning(state))
        source = open_source(config.source_name, config.rate_hz, config.input_range)
        parts.enter_context(closing(source.readings))
        if config.pins:
            check_gpio()  # It may leave the working directory for a moment, so no other thread runs yet.
        models = Models(state, source.sensor, model, config.model)
        outbox = bool(config.broker.url)
        journal = parts.enter_context(
            Journal(
                state,
                config.station_name,
                config.journal,
                outbox=outbox,
                curve_share=config.broker.curves_sent,
            )
        )
        intake = Intake(journal, wait=not source.sensor)
        station = Station(config, source, models, intake, teach)
        memory.return_freed()
        note_config(station)
        note_settings(station)
        commands = parts.enter_context(closing(CommandQueue(station)))
        latest = _latest_result(journal) if config.modbus.listen else Result()
        machine = parts.enter_context(closing(Machine(config.outputs, source.rate_hz, latest)))
        inputs = parts.enter_context(closing(Inputs(config.inputs, source)))
        agent = Agent(station, inputs, machine, commands)

        parts.enter_context(control.listening(state, agent.status, agent.submit, agent.tap))
        if config.screen.listen:
            from crimpwatch_edge.screen.server import serving

            parts.enter_context(serving(config.screen, agent, state, presses))
        if config.modbus.listen:
            from crimpwatch_edge.modbus import server

            parts.enter_context(server.serving(config.modbus, agent))
        if config.inputs.command_pins:
            parts.enter_context(buttons.listening(config.inputs, partial(_send_from_pin, agent)))
        if outbox:
            from crimpwatch_edge.mqtt.publisher import Publisher

            agent.publisher = Publisher(
                config.broker, journal, lambda: agent.status().message(), agent.submit
            )
            parts.callback(agent.publisher.close)
        if model and (own := agent.status().model) != model.hash:
            log.warning("The job keeps its own model, %s. To change that, load %s.", own, config.model)
        if caveat := station.caveat:
            log.warning("%s", caveat.text)
        if station.driven and source.simulated:
            log.warning("The outputs follow the simulator. Do not run the press on them.")

        yield agent

        intake.write()
        if agent.publisher and not (agent.stopping and journal.fault):
            journal.flush()
            if not agent.stopping and not agent.publisher.drain():
                raise UndeliveredError(
                    f"{config.broker.url}: {agent.publisher.state.problem or 'no answer'}. "
                    f"{journal.usage.backlog:,} messages are kept in {state} for the next start."
                )


def _send_from_pin(agent: Agent, action: str) -> None:
    agent.submit(from_machine({"action": action}, "pin", f"{action}_pin"))


def _latest_result(journal: Journal) -> Result:
    """A PLC may not have read it yet. Damage must not stop the start: the journal salvages itself."""
    seq = journal.usage.last_seq
    with suppress(DamagedError), JournalReader(journal.directory) as reader:
        for crimp in reader.newest(Filter(first_seq=seq), 1):
            said = crimp.verdict
            return Result(seq, said.verdict, crimp.is_good and not said.held, said.defect, said.part or None)
    return Result(seq)
