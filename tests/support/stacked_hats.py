"""Two stacked HATs for real agents: a double of daqhats whose bus is shared between processes.

As in the library, each transfer takes one flock, sets the address lines, and speaks to whichever board they
name. A thread moves samples from the board's small FIFO to a buffer. Any process may stop any board's scan,
and a board goes on scanning when its process dies. Time is not modelled: the test makes the samples,
and a wait for the lock has no end.

Run as a program, it is `crimpwatch-edge` on that library. SIGUSR2 hangs the judging loop for good, and SIGHUP
gives the agent back its real patience with a silent board.
"""

import fcntl
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import numpy as np

COMMAND = [sys.executable, "-P", __file__]
VARIABLE = "STACKED_HATS"
FIFO = 4096
"""Samples. A made-up size."""
BOARD = np.dtype(
    [(name, "i8") for name in ("scanning", "overrun", "made", "taken", "freeze")] + [("fifo", "f4", FIFO)]
)
HatIDs = IntEnum("HatIDs", {"ANY": 0, "MCC_118": 0x142, "MCC_128": 0x146})


class HatError(Exception):
    pass


class Stack:
    """The hardware, in files that every process maps."""

    def __init__(self, folder, mode="r+"):
        self.boards = np.memmap(folder / "boards", BOARD, mode, shape=2)
        self._address_lines = np.memmap(folder / "address", "i8", mode, shape=1)
        self._lock, self._mutex = (folder / "spi-lock").open("a"), threading.Lock()

    def convert(self, address, samples):
        """What the board at `address` does with its press's signal."""
        board = self.boards[address]
        if board["scanning"] and not board["overrun"]:
            if board["made"] - board["taken"] + len(samples) > FIFO:
                board["overrun"] = 1
            else:
                board["fifo"][(board["made"] + np.arange(len(samples))) % FIFO] = samples
                board["made"] += len(samples)

    @contextmanager
    def transfer(self, address):
        with self._mutex:
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            try:
                self._address_lines[0] = address
                time.sleep(0.0005)  # Without the lock, the other process would change the address here.
                board = self.boards[self._address_lines[0]]
                if board["freeze"]:
                    board["freeze"] = 0
                    signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)
                yield board
            finally:
                fcntl.flock(self._lock, fcntl.LOCK_UN)

    def close(self):
        self._lock.close()


class Hat:
    def __init__(self, stack, address):
        self._stack, self._address, self._thread = stack, address, None
        self._mutex = threading.Lock()
        with stack.transfer(address):
            pass  # It asks for the board's id.

    def a_in_mode_write(self, _):
        pass

    a_in_range_write = a_in_mode_write

    def a_in_scan_actual_rate(self, _, rate_hz):
        return rate_hz

    def a_in_scan_start(self, _mask, size, _rate_hz, _options):
        with self._stack.transfer(self._address) as board:
            if self._thread or board["scanning"]:
                raise HatError(f"Addr {self._address}: A scan is already active.")
            board["taken"], board["overrun"], board["scanning"] = board["made"], 0, 1
        self._buffer, self._overrun, self._ending = np.empty(0), None, False
        self._thread = threading.Thread(target=self._fetch, args=[size], daemon=True)
        self._thread.start()

    def _fetch(self, size):
        while not (self._ending or self._overrun):
            with self._stack.transfer(self._address) as board, self._mutex:
                taken, made = int(board["taken"]), int(board["made"])
                self._buffer = np.append(self._buffer, board["fifo"][np.arange(taken, made) % FIFO])
                board["taken"] = made
                self._overrun = "hardware" if board["overrun"] else "buffer" * (len(self._buffer) > size)
            time.sleep(0.003)

    def a_in_scan_read_numpy(self, _count, _timeout):
        with self._mutex:
            data, self._buffer, overrun = self._buffer, np.empty(0), self._overrun
        return SimpleNamespace(
            data=data, hardware_overrun=overrun == "hardware", buffer_overrun=overrun == "buffer"
        )

    def a_in_scan_stop(self):
        with self._stack.transfer(self._address) as board:
            board["scanning"] = 0

    def a_in_scan_cleanup(self):
        if self._thread:
            self._ending = True
            self._thread.join()
            self._thread = None


def library(addresses, stack=None):
    """With an MCC 128 at each of these addresses."""
    boards = [SimpleNamespace(address=at, id=HatIDs.MCC_128, product_name="MCC 128") for at in addresses]
    return SimpleNamespace(
        HatError=HatError,
        HatIDs=HatIDs,
        OptionFlags=SimpleNamespace(CONTINUOUS=0x10),
        AnalogInputMode=SimpleNamespace(SE=0),
        AnalogInputRange=SimpleNamespace(BIP_10V=0),
        hat_list=lambda filter_by_id: [board for board in boards if filter_by_id in (HatIDs.ANY, board.id)],
        mcc128=lambda address: Hat(stack, address),
    )


def main():
    sys.path.append(str(Path(__file__).parent))
    import patient_agent

    from crimpwatch_edge.sources import SILENT_S, _daqhats

    folder = Path(os.environ[VARIABLE])
    sys.modules["daqhats"] = library([0, 1], Stack(folder))
    _daqhats.CLAIM = f"crimpwatch-test-{folder.stat().st_ino}"
    _daqhats.SILENT_S = _daqhats.BUFFER_S = patient_agent.PATIENCE_S
    signal.signal(signal.SIGUSR2, lambda *_: (folder / "hung").touch() or threading.Event().wait())
    signal.signal(signal.SIGHUP, lambda *_: setattr(_daqhats, "SILENT_S", SILENT_S))
    patient_agent.main()


if __name__ == "__main__":
    main()
