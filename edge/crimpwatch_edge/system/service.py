"""Living under systemd: logs that journald understands, and the watchdog."""

import logging
import os
import queue
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener

MAX_WAITING_LINES = 1000
"""While the log is stalled, further lines are dropped."""
EXTEND_START_S = 600
"""A salvage asks for so long again with each read, so only one that hangs runs out of it."""
SYSLOG_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}
SYSLOG_CRITICAL = 2


class _JournaldFormatter(logging.Formatter):
    """No time, which journald adds, and the priority as a prefix of every line."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{SYSLOG_PRIORITIES.get(record.levelno, SYSLOG_CRITICAL)}>"
        return "\n".join(prefix + line for line in record.getMessage().splitlines())


class _DroppingQueueHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        if self.queue.qsize() < MAX_WAITING_LINES:  # type: ignore[attr-defined]
            self.queue.put_nowait(record)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Lines are written by a thread of their own, so that a stalled log cannot stall the loop."""
    stream = logging.StreamHandler()
    stream.setFormatter(
        _JournaldFormatter() if _stderr_is_journald() else logging.Formatter("%(levelname)s %(message)s")
    )
    lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handler, writer = _DroppingQueueHandler(lines), QueueListener(lines, stream)
    logging.getLogger().addHandler(handler)
    logging.getLogger("crimpwatch_edge").setLevel(logging.INFO)
    writer.start()
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        writer.stop()


def _stderr_is_journald() -> bool:
    stat = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stat.st_dev}:{stat.st_ino}"


def extend_start() -> None:
    """For slow work before the agent is ready. systemd would otherwise end it after 90 s."""
    notify(f"EXTEND_TIMEOUT_USEC={EXTEND_START_S * 1_000_000}")


def notify(state: str) -> None:
    """Tell systemd, if it listens. A message that is lost is not sent again: the next one says the same."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.sendto(
                state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address
            )
