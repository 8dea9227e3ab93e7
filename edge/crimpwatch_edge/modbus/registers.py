"""The blocks of registers. Their layout and the manual's tables both come from these declarations.

PLC programs depend on every address and code here: add new ones at the end, and change none.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Annotated, ClassVar, Self, get_type_hints

from crimpwatch_edge.station.holds import HoldCode

# Each type carries its format for the struct module.
Word = Annotated[int, "H"]
Long = Annotated[int, "I"]
PartText = Annotated[str, "40s"]
JobText = Annotated[str, "64s"]
OrderText = Annotated[str, "48s"]
CodeText = Annotated[str, "28s"]

VERDICTS = (None, "ok", "nok", "undecided", "teach")
DEFECTS = (
    *(None, "unknown", "no_wire", "missing_strand", "insulation"),
    *("no_terminal", "too_deep", "too_shallow", "deformed", "oxidised"),
)
TEACH_INS = ("judging", "teaching", "unconfirmed", "doubtful", "refused")
HOLDS = tuple(HoldCode)
ACTIONS = (None, "teach", "confirm", "acknowledge", "job", "batch")
CODES = {"verdict": VERDICTS, "defect": DEFECTS, "teach_in": TEACH_INS, "action": ACTIONS}
"""By the register that holds a place in one of them."""


class Answer(IntEnum):
    NONE = 0
    WAITING = 1
    DONE = 2
    REFUSED = 3


class Block:
    ADDRESS: ClassVar[int]

    @classmethod
    @cache
    def formats(cls) -> dict[str, str]:
        """Of its fields, in their order."""
        hints = get_type_hints(cls, include_extras=True)
        return {name: hint.__metadata__[0] for name, hint in hints.items() if name != "ADDRESS"}

    @classmethod
    @cache
    def layout(cls) -> struct.Struct:
        return struct.Struct(">" + "".join(cls.formats().values()))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Registers that are left out are 0. Bytes that are not UTF-8 become unprintable characters."""
        values = cls.layout().unpack(data.ljust(cls.layout().size, b"\0"))
        return cls(*(_text(value) if isinstance(value, bytes) else value for value in values))

    def pack(self) -> bytes:
        """A text that is too long is cut."""
        return self.layout().pack(*(v.encode() if isinstance(v, str) else v for v in vars(self).values()))


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="surrogateescape").strip()


@dataclass
class StatusBlock(Block):
    """Input registers, read with function 4. Function 3 gives the same."""

    ADDRESS = 0

    heartbeat: Word
    """Counts up every 50 to 100 ms while the judging loop runs, also while the press is held."""
    permit: Word
    """1 while the press may cycle, else 0."""
    seq: Long
    """The latest verdict's number."""
    verdict: Word
    """That verdict. It is none after a start, and from a part's announcement until that part's verdict."""
    good: Word
    """1 if the verdict is `ok` and the press was not held: where `good_pin` pulses."""
    recorded: Word
    """1 once the verdict is on the station's disk."""
    defect: Word
    """Of the verdict. A class of your own is `unknown` here: read `defect_name`."""
    holds: Long
    """Why the press is held, a bit for each cause."""
    teach_in: Word
    """How far the set-up's teach-in has got."""
    ticket: Long
    """For the next command to name. It changes with each command by Modbus, each start, each step of a
    set-up, and each hold that must be acknowledged."""
    answered: Long
    """The ticket of the latest command that came by Modbus."""
    answer: Word
    """To that command: 0 none, 1 under way, 2 done, 3 refused."""
    good_crimps: Long
    """The count of the running batch. It includes an `ok` that was made while the press was held."""
    part: PartText
    """The id that was announced for the verdict's part, or empty."""
    defect_name: CodeText
    """The verdict's defect, as in its message."""
    refusal: CodeText
    """The code of the reason, such as `engineer_needed`, if the command was refused."""
    job: JobText
    """The running job."""
    order: OrderText
    """The running order."""


@dataclass
class PartBlock(Block):
    """Holding registers that announce the next part. Write them in one request, with function 16."""

    ADDRESS = 200

    after_seq: Long
    """The `seq` that the PLC has just read."""
    part: PartText
    """The part's id. Give both presses the same one for the two ends of a lead."""


@dataclass
class CommandBlock(Block):
    """Holding registers that send a command. Write them in one request, with function 16."""

    ADDRESS = 300

    ticket: Long
    """The `ticket` that the PLC has just read."""
    action: Word
    """The command."""
    quick: Word
    """For `teach` and `job`: 1 for a quick teach-in."""
    quantity: Long
    """With an order: hold the press after so many good crimps; 0 for never."""
    order: OrderText
    """For `batch`, where an empty one ends the batch. For `job`, if a batch is to begin too."""
    job: JobText
    """For `job`."""
