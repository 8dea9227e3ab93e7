"""The one queue of commands. Their slow part is done on a thread here, and the rest between strokes."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from crimpwatch_edge.commands import orders
from crimpwatch_edge.commands.command import Command
from crimpwatch_edge.commands.users import AddUser, RemoveUser
from crimpwatch_edge.journal import JournalError
from crimpwatch_edge.station.settings import note_settings
from crimpwatch_edge.station.state import User
from crimpwatch_edge.station.station import Station
from crimpwatch_edge.station.users import PinCheck, UsersMarker, check_operator, require_engineer
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.record.events import CommandEvent
from crimpwatch_shared.words import RefusalError, Remark
from crimpwatch_shared.words.catalogue import catalogue

MAX_WAITING = 16
STOPPING = RefusalError("stopping", "The agent is stopping. Send the command again once it runs.").remark
NOT_ON_RECORD = RefusalError(
    "not_on_record", "Done, but the journal could not record it: see the status."
).remark

log = logging.getLogger(__name__)


class CommandQueue:
    def __init__(self, station: Station) -> None:
        self._station, self._intake, self._pins = station, station.intake, PinCheck()
        orders.catch_up(station)
        self._marker = UsersMarker(station.intake.journal.directory, station.state.common.users)
        self._waiting: queue.SimpleQueue[Command | None] = queue.SimpleQueue()
        self._closed = False
        self._lock = threading.Lock()
        self.ready: deque[Command] = deque()
        """Holds one command at most: the next is prepared on what this one leaves."""
        threading.Thread(target=self._run, name="commands", daemon=True).start()

    def submit(self, command: Command) -> Future[Remark]:
        answer = command.answer
        answer.set_running_or_notify_cancel()  # A sender that stops waiting cannot take the command back.
        with self._lock:
            if self._closed:
                answer.set_result(STOPPING)
            elif fault := self._intake.fault:
                answer.set_result(
                    RefusalError(
                        "unrecordable", "Not done, as it could not be recorded: {problem}.", problem=fault
                    ).remark
                )
            elif self._waiting.qsize() >= MAX_WAITING:
                answer.set_result(RefusalError("busy", "Too many commands are waiting. Try again.").remark)
            else:
                self._waiting.put(command)
        return answer

    def apply(self, refresh: Callable[[], None]) -> None:
        """For the loop, when a command is `ready`. `refresh` updates the status before the answer."""
        command, station = self.ready.popleft(), self._station
        if command.result is None:
            with _catching(command), station.all_or_nothing():
                command.check_against(station.seen)
                context = station.state.current.context
                command.result = command.action.apply(station, command)
                check_operator(context, station.state.current.context, command.user)
                note_settings(station, command.user_name)
                refresh()  # Here too, so that a state that cannot even be shown is undone.
        result, answer = command.result, command.answer
        assert result
        station.save()
        refresh()
        detail = station.detail(command.event if result.ok else CommandEvent(), result) | command.recorded(
            ok=result.ok
        )
        written = self._intake.event(command.name, detail, logging.INFO if result.ok else logging.WARNING)
        if written := station.publish() or written:
            written.add_done_callback(
                lambda done: answer.set_result(NOT_ON_RECORD if done.exception() else result)
            )
        else:
            answer.set_result(NOT_ON_RECORD)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._waiting.put(None)
            while self.ready:
                self.ready.popleft().answer.set_result(STOPPING)

    def _run(self) -> None:
        while command := self._waiting.get():
            if not self._closed:
                with _catching(command):
                    self._prepare(command)
            with self._lock:
                if self._closed:
                    command.answer.set_result(STOPPING)
                elif command.result and command.action.is_question() and command.via != "mqtt":
                    command.answer.set_result(command.result)  # Over MQTT, only an event can answer.
                else:
                    self.ready.append(command)
            command.answer.result()
            self._marker.follow(self._station.state.common.users)
            del command  # It may hold a model that is no longer needed.

    def _prepare(self, command: Command) -> None:
        if language := command.action.language:
            command.words = catalogue(language)  # Reading it on the loop would delay a verdict.
        command.user = self._identify(command)
        if command.action.least_role == "engineer":
            require_engineer(command.user)
        command.check_against(self._station.seen)
        command.result = command.action.prepare(self._station, command)

    def _identify(self, command: Command) -> User | None:
        """None if no PIN is needed."""
        action, users = command.action, self._station.state.common.users
        # Whoever may open the socket owns the state directory, and is the one to replace a lost PIN.
        by_owner = command.via == "cli" and isinstance(action, AddUser | RemoveUser) and action.user is None
        if action.least_role is None or action.is_question() or by_owner:
            return None
        self._marker.refuse_if_lost()
        return command.user or (self._pins.identify(users, action.user, action.pin) if users else None)


@contextmanager
def _catching(command: Command) -> Iterator[None]:
    """Whatever goes wrong with a command becomes its result, and the press goes on being watched."""
    try:
        yield
    except RefusalError as error:
        command.result = error.remark
    except (InputError, JournalError) as error:
        command.result = RefusalError("not_possible", "{problem}", problem=str(error)).remark
    except Exception:
        log.exception("The command %s failed.", command.name)
        command.result = RefusalError(
            "failed", "The command failed, and changed nothing. The agent's log has the cause."
        ).remark
