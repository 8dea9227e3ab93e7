"""The station's state as the journal keeps it: in parts, so that a crimp rewrites only what it changed."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import msgspec

from crimpwatch_edge.station.holds import Hold, HoldCode, Latches
from crimpwatch_edge.station.production import no_counts
from crimpwatch_edge.station.state import (
    FORMAT,
    RECENT_JOBS,
    Approval,
    Current,
    Job,
    Life,
    ModelChoice,
    SetUp,
    State,
    StationWide,
)
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import Judge, JudgeSettings
from crimpwatch_shared.messages import plain
from crimpwatch_shared.recipes import Recipe
from crimpwatch_shared.trigger import Habits
from crimpwatch_shared.verdict import Reason

Stored = Mapping[str, Any]
"""By key: bytes, or what JSON holds. In a change, None forgets the key."""

_KEYS = {"common": "station", "current": "run", "latches": "latches", "life": "life", "reference": "snapshot"}
"""The key under which each field of `State` is stored."""
_PREFIXES = {"jobs": "job:", "teach_ins": "teach_in:", "learnt": "learnt:"}
"""The fields that are stored entry by entry."""
_FORMAT_1_KEYS = ("job:", "counts:", "reference:", "confirmed:", "latched", "usual_stroke")


def pack(snapshot: Mapping[str, Any]) -> bytes:
    return zlib.compress(json.dumps(snapshot).encode(), level=1)


def pack_rounded(snapshot: Mapping[str, Any]) -> bytes:
    """To six digits, which is finer than any converter resolves, and takes a third of the memory."""
    return pack(json.loads(json.dumps(snapshot), parse_float=lambda number: float(f"{float(number):.6g}")))


def unpack(packed: bytes) -> dict[str, Any]:
    return json.loads(zlib.decompress(packed))


def changes(before: State | None, now: State) -> dict[str, Any]:
    """What to write so that a journal which holds `before`, or nothing, holds `now`."""
    written: dict[str, Any] = {}
    for name, key in _KEYS.items():
        if before is None or getattr(now, name) is not getattr(before, name):
            written[key] = _encoded(getattr(now, name))
    for name, prefix in _PREFIXES.items():
        old, new = getattr(before, name) if before else {}, getattr(now, name)
        if old is not new:
            changed = [key for key in old.keys() | new.keys() if old.get(key) is not new.get(key)]
            written |= {f"{prefix}{key}": _encoded(new.get(key)) for key in changed}
    return written


def load(stored: Stored) -> State:
    parts = {name: stored[key] for name, key in _KEYS.items() if stored.get(key)}
    for name, prefix in _PREFIXES.items():
        keys = [key for key in stored if key.startswith(prefix) and stored[key]]
        parts[name] = {key.removeprefix(prefix): stored[key] for key in keys}
    jobs = {name: msgspec.json.decode(job, type=Job) for name, job in parts.pop("jobs").items()}
    return msgspec.structs.replace(msgspec.convert(parts, State, str_keys=True), jobs=jobs)


def upgrade(stored: Stored) -> dict[str, Any]:
    """The changes that bring what an earlier release stored to today's format."""
    station = stored.get("station")
    found = station.get("format") if isinstance(station, dict) else None
    if isinstance(found, int) and found > FORMAT:
        raise InputError("The state directory's jobs were stored by a newer crimpwatch. Upgrade this one.")
    if found != 1:
        return {}
    forgotten = dict.fromkeys(key for key in stored if key.startswith(_FORMAT_1_KEYS))
    return forgotten | changes(None, _from_format_1(stored))


def _encoded(part: object) -> Any:
    if isinstance(part, Job):
        return msgspec.json.encode(part)  # The journal keeps it in memory too, where a dict takes far more.
    return part if isinstance(part, bytes) else plain(part)


def _peak_in(snapshot: Mapping[str, Any]) -> float | None:
    return Judge.restore(snapshot, settings=JudgeSettings(built_in=False)).peak


def _from_format_1(stored: Stored) -> State:
    station = stored["station"]
    configured, simulated, running = station["configured_model"], station["simulated"], station["jobs"][0]
    jobs, teach_ins = {}, {}
    for index, name in enumerate(station["jobs"]):
        record = stored.get(f"job:{name}", {})
        approvals: tuple[Approval, ...] = ()
        if snapshot := stored.get(f"confirmed:{name}"):
            # Unless it is the job's latest set-up, its number was not kept. Real ones are above zero.
            setup = record["setup"] if record.get("confirmed") else -1 - index
            approvals, teach_ins[setup] = (Approval(setup, simulated, _peak_in(snapshot)),), pack(snapshot)
        model = record.get("model")
        jobs[name] = Job(
            Recipe(name),
            models=ModelChoice(None if model == configured else model),
            approvals=approvals,
            counts=no_counts() | stored.get(f"counts:{name}", {}),
        )
    record, reference = stored.get(f"job:{running}", {}), stored.get(f"reference:{running}")
    doubts = (Reason("unlike_approved", record["warning"]),) if record.get("warning") else ()
    setup = SetUp(station["setups"], doubts=doubts, confirmed=record.get("confirmed", False))
    latched = tuple(Hold(HoldCode(code), text) for code, text in stored.get("latched", {}).items())
    habits = None
    for rate, usual in stored.get("usual_stroke", {}).items():
        # Format 1 counted in ticks, each of the whole samples in a millisecond.
        tick_s = max(1, float(rate) // 1000) / float(rate)
        habits = Habits(usual["height"], usual["span"] * tick_s, usual["width"] * tick_s)
    return State(
        StationWide(
            simulated=simulated,
            recent_jobs=tuple(station["jobs"][:RECENT_JOBS]),
            models=ModelChoice(configured),
            configured_model=configured,
            habits=habits,
        ),
        Current(running, setup, station["context"], jobs[running].counts),
        Latches(latched, len(latched)),
        msgspec.convert(stored.get("life"), Life | None),
        jobs,
        pack(reference) if reference else None,
        teach_ins,
    )
