"""The one queue of commands. Their slow part is done on a thread here, and the rest between strokes."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from crimpwatch_edge.commands.handlers import HANDLERS
from crimpwatch_edge.commands.request import Request
from crimpwatch_edge.commands.types import AddUser, Command, RemoveUser, Result
from crimpwatch_edge.journal import JournalError
from crimpwatch_edge.station.settings import note_settings
from crimpwatch_edge.station.state import User
from crimpwatch_edge.station.station import Station
from crimpwatch_edge.station.users import PinCheck, require_engineer
from crimpwatch_edge.wording import RefusalError, Remark, say
from crimpwatch_shared.errors import InputError

MAX_WAITING = 16

log = logging.getLogger(__name__)


def _refusal(code: str, **values: object) -> Result:
    return Result.of(say(code, **values), ok=False)


@dataclass
class _Pending:
    command: Command
    answer: Future[Result] = field(default_factory=Future)
    request: Request[Any] | None = None
    result: Result | None = None
    """Set early for a command that failed, or that needs nothing of the loop."""


class CommandQueue:
    def __init__(self, station: Station) -> None:
        self._station, self._intake, self._pins = station, station.intake, PinCheck()
        self._waiting: queue.SimpleQueue[_Pending | None] = queue.SimpleQueue()
        self._closed = False
        self._lock = threading.Lock()
        self.ready: deque[_Pending] = deque()
        """Holds one command at most: the next is prepared on what this one leaves."""
        threading.Thread(target=self._run, name="commands", daemon=True).start()

    def submit(self, command: Command) -> Future[Result]:
        pending = _Pending(command)
        pending.answer.set_running_or_notify_cancel()
        with self._lock:
            if self._closed:
                pending.answer.set_result(_refusal("stopping"))
            elif fault := self._intake.fault:
                pending.answer.set_result(_refusal("unrecordable", problem=str(fault)))
            elif self._waiting.qsize() >= MAX_WAITING:
                pending.answer.set_result(_refusal("busy"))
            else:
                self._waiting.put(pending)
        return pending.answer

    def apply(self, refresh: Callable[[], None]) -> None:
        """For the loop, when a command is `ready`. `refresh` updates the status before the answer."""
        pending, station = self.ready.popleft(), self._station
        command, request = pending.command, pending.request
        user = request.user_name if request else None
        if request and pending.result is None:
            with self._catching(pending), station.all_or_nothing():
                command.check_against(station.seen)
                remark = HANDLERS[type(command.action)].apply(request)
                note_settings(station, user)
                refresh()  # Here too, so that a state that cannot even be shown is undone.
                pending.result = Result.of(remark, ok=True)
        result = pending.result
        assert result
        station.save()
        refresh()
        detail = command.details() | station.detail(Remark(result.code, result.text, result.values))
        detail |= {"ok": result.ok, "user": user} | (request.detail if request and result.ok else {})
        written = self._intake.event(command.name, detail, logging.INFO if result.ok else logging.WARNING)
        written = station.publish() or written
        if written is None:
            pending.answer.set_result(_refusal("not_on_record"))
        else:
            written.add_done_callback(
                lambda done: pending.answer.set_result(
                    _refusal("not_on_record") if done.exception() else result
                )
            )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._waiting.put(None)
            while self.ready:
                self.ready.popleft().answer.set_result(_refusal("stopping"))

    def _run(self) -> None:
        while pending := self._waiting.get():
            if not self._closed:
                with self._catching(pending):
                    self._prepare(pending)
            with self._lock:
                if self._closed:
                    pending.answer.set_result(_refusal("stopping"))
                elif pending.result and pending.command.is_question and pending.command.via != "mqtt":
                    pending.answer.set_result(pending.result)  # Over MQTT, only an event can answer.
                else:
                    self.ready.append(pending)
            pending.answer.result()
            del pending  # It may hold a model that is no longer needed.

    def _prepare(self, pending: _Pending) -> None:
        command = pending.command
        pending.request = request = Request(self._station, command.action, self._identify(command))
        if command.action.least_role == "engineer":
            require_engineer(request.user)
        command.check_against(self._station.seen)
        if remark := HANDLERS[type(command.action)].prepare(request):
            pending.result = Result.of(remark, ok=True)

    def _identify(self, command: Command) -> User | None:
        """None if no PIN is needed."""
        action, users = command.action, self._station.state.common.users
        # Whoever may open the socket owns the state directory, and is the one to replace a lost PIN.
        by_owner = command.via == "cli" and isinstance(action, AddUser | RemoveUser) and action.user is None
        if not users or action.least_role is None or command.is_question or by_owner:
            return None
        return self._pins.identify(users, action.user, action.pin)

    @contextmanager
    def _catching(self, pending: _Pending) -> Iterator[None]:
        """Whatever goes wrong with a command becomes its result, and the press goes on being watched."""
        try:
            yield
        except RefusalError as error:
            pending.result = Result.of(error.remark, ok=False)
        except (InputError, JournalError) as error:
            pending.result = _refusal("not_possible", problem=str(error))
        except Exception:
            log.exception("The command %s failed.", pending.command.name)
            pending.result = _refusal("failed")
