"""What the registers hold at this station, and what a PLC's write does. All runs on the server's thread."""

import asyncio
import secrets
import zlib
from collections.abc import Mapping
from concurrent.futures import Future

from pymodbus import ExcCodes

from crimpwatch_edge.agent import Agent
from crimpwatch_edge.commands import from_machine
from crimpwatch_edge.machine import Announcement, Reply
from crimpwatch_edge.modbus.registers import (
    ACTIONS,
    DEFECTS,
    HOLDS,
    TEACH_INS,
    VERDICTS,
    Answer,
    CommandBlock,
    PartBlock,
    StatusBlock,
)
from crimpwatch_edge.station.status import Status
from crimpwatch_shared.verdict import UNKNOWN
from crimpwatch_shared.words import RefusalError, Remark

ANNOUNCE_S = 0.5
"""For the loop to take an announcement. A PLC gives up on an answer after about a second."""
EXCEPTIONS = {Reply.HELD: ExcCodes.DEVICE_FAILURE, Reply.INVALID: ExcCodes.ILLEGAL_VALUE}


class Plc:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._salt = secrets.randbits(32)
        """Drawn again for each command, so that no ticket is good twice, nor after a restart."""
        self._command: CommandBlock | None = None
        self._result: Future[Remark] | None = None

    def read(self) -> bytes:
        # The status comes last, so that it is no older than the answer and the verdict beside it.
        (answer, refusal), signals, status = self._answer(), self._agent.machine.signals, self._agent.status()
        result = signals.result
        doubtful = status.reference == "unconfirmed" and status.teach_doubts
        return StatusBlock(
            heartbeat=signals.heartbeat % 2**16,
            permit=signals.permit and not status.holds,  # The status knows of a loop that is stuck.
            seq=result.seq % 2**32,
            verdict=VERDICTS.index(result.outcome),
            good=result.good,
            recorded=result.outcome is not None and status.last_seq >= result.seq,
            defect=DEFECTS.index(result.defect if result.defect in DEFECTS else UNKNOWN),
            holds=sum(1 << HOLDS.index(hold.code) for hold in status.holds),
            teach_in=TEACH_INS.index("doubtful" if doubtful else status.reference),
            ticket=self._ticket(status),
            answered=self._command.ticket if self._command else 0,
            answer=answer,
            good_crimps=status.batch.good if status.batch else 0,
            part=result.part or "",
            defect_name=result.defect or "",
            refusal=refusal,
            job=status.job,
            order=status.context.get("order", ""),
        ).pack()

    async def write(self, address: int, data: bytes, sender: str) -> ExcCodes | None:
        """A write is one message, so it begins at its block's first register. Nothing of it is kept."""
        if address == PartBlock.ADDRESS and len(data) <= PartBlock.layout().size:
            return await self._announce(PartBlock.unpack(data))
        if address == CommandBlock.ADDRESS and len(data) <= CommandBlock.layout().size:
            return self._submit(CommandBlock.unpack(data), sender)
        return ExcCodes.ILLEGAL_ADDRESS

    async def _announce(self, block: PartBlock) -> ExcCodes | None:
        answer = self._agent.machine.announce(Announcement(block.after_seq, block.part))
        try:
            return EXCEPTIONS.get(await asyncio.wait_for(asyncio.wrap_future(answer), ANNOUNCE_S))
        except TimeoutError:
            return ExcCodes.DEVICE_BUSY

    def _submit(self, block: CommandBlock, sender: str) -> ExcCodes | None:
        if block == self._command or not block.action:  # Many PLCs write the same registers in every scan.
            return None
        if self._result and not self._result.done():
            return ExcCodes.DEVICE_BUSY
        status = self._agent.status()
        if block.ticket != self._ticket(status) or block.action >= len(ACTIONS):
            return ExcCodes.ILLEGAL_VALUE
        try:
            command = from_machine(_fields(block), "modbus", f"PLC {sender}", status.message())
        except RefusalError:
            return ExcCodes.ILLEGAL_VALUE
        self._command, self._result, self._salt = block, self._agent.submit(command), secrets.randbits(32)
        return None

    def _ticket(self, status: Status) -> int:
        """Stands for what the PLC saw, as `seen` does for a screen. Never 0, which a new PLC would send."""
        seen = f"{status.seen.setup} {status.seen.hold} {status.reference}"
        return zlib.crc32(seen.encode(), self._salt) or 1

    def _answer(self) -> tuple[Answer, str]:
        if self._result is None or not self._result.done():
            return Answer.WAITING if self._result else Answer.NONE, ""
        result = self._result.result()
        return (Answer.DONE, "") if result.ok else (Answer.REFUSED, result.code)


def _fields(block: CommandBlock) -> dict[str, object]:
    """As any other sender would give them. There is no register for `anyway`."""
    action, quick = ACTIONS[block.action], {"quick": bool(block.quick)}
    batch = {"order": block.order, "quantity": block.quantity} if block.order else {}
    given: dict[str | None, Mapping[str, object]] = {
        "teach": quick,
        "job": {"job": block.job, **quick, **batch},
        "batch": {"order": "", **batch},
    }
    return {"action": action, **given.get(action, {})}
