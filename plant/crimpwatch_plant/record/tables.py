"""The record's tables. Times are milliseconds since 1970, and a `minute` counts minutes since then."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

FORMAT = 3
"""Format 1 had only `messages`, `conflicts` and `gaps`. Format 2 lacked what `opening` adds."""

metadata = MetaData()


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _columns(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _clustered(name: str, *columns: Any) -> Table:
    """For short rows: SQLite then stores them in the order of their key, with no second copy of it."""
    return Table(name, metadata, *columns, sqlite_with_rowid=False)


# What the stations sent, as they sent it.

messages = Table(
    "messages",
    metadata,
    _key("id"),
    *_columns(Text, "topic", "station", "journal"),
    Column("seq", BigInteger),  # null for an event
    Column("payload", Text),
    Index("by_seq", "journal", "seq"),
)
curves = Table("curves", metadata, _key("journal"), _key("seq", BigInteger), Column("payload", Text))
conflicts = Table("conflicts", metadata, *_columns(Text, "id", "payload"))
set_aside = Table(
    "set_aside",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    *_columns(BigInteger, "time_ms", "bytes"),
    *_columns(Text, "topic", "reason", "beginning"),
)

# What is missing.

sequences = _clustered(
    "sequences",
    _key("journal"),
    _key("topic"),
    Column("station", Text),
    Column("highest", BigInteger),  # the highest seq, or event's number, that is known to exist
)
gaps = _clustered(
    "gaps",
    Column("station", Text),
    _key("journal"),
    _key("first_seq", BigInteger),
    Column("last_seq", BigInteger),
    _key("topic"),  # for `event`, the two seqs are events' numbers
)
lost_sessions = Table("lost_sessions", metadata, *_columns(BigInteger, "since_ms", "until_ms"))

vouches = Table(
    "vouches",  # `Vouch` says what the columns mean
    metadata,
    _key("station"),
    _key("journal"),
    *_columns(BigInteger, "first_ms", "heard_ms"),
    *_columns(Text, "status", "state"),
    *_columns(
        BigInteger, "vouched_ms", "last_seq", "last_event", "status_ms", "crimped_ms", "clock_error_ms"
    ),
    Column("starts", Text),
    *_columns(BigInteger, "unwitnessed_ms", "unwitnessed_seq", "rewound_seq", "replaced_ms", "retired_ms"),
    Column("twin", Boolean),
)
unwitnessed = _clustered(
    "unwitnessed",  # crimps that were made unheard or by a wrong clock, so that their times may be wrong
    _key("station"),
    _key("journal"),
    _key("since_ms", BigInteger),
    *_columns(BigInteger, "until_ms", "first_seq", "last_seq", "clock_error_ms"),
)
rewinds = Table(
    "rewinds",  # an older copy took a journal's place: while it gave numbers again, a loss left no gap
    metadata,
    *_columns(Text, "station", "journal"),
    Column("whole_seq", BigInteger),  # if the record lacked crimps of the original, it had all up to this one
    *_columns(BigInteger, "since_ms", "until_ms"),  # the latter is null while it lasts
)

# What is derived from the messages, so that no page or report has to read them all.

branches = Table(
    "branches",  # `conflicts`, in the shape of `messages`
    metadata,
    _key("id"),
    *_columns(Text, "topic", "station", "journal"),
    Column("seq", BigInteger),
    Column("payload", Text),
    Column("taken", Text),  # the id under which it came
    Index("branches_by_seq", "journal", "seq"),
    Index("branches_by_taken", "taken"),
)
origins = Table(
    "origins",
    metadata,
    _key("id"),
    *_columns(Text, "station", "journal", "job", "context", "model", "settings"),
    Column("setup", BigInteger),
    *_columns(Boolean, "simulated", "clock_synced"),
    Index("origins_by_setup", "journal", "setup"),
)
tags = _clustered("tags", _key("name"), _key("value"), _key("origin"))
subgroups = _clustered(
    "subgroups",
    _key("origin"),
    _key("base_seq", BigInteger),
    _key("minute", BigInteger),
    *_columns(BigInteger, "first_ms", "last_ms"),
    *_columns(Integer, "ok", "nok", "undecided", "teach", "challenge", "measured"),
    *_columns(Double, "peak_sum", "peak_squares", "work_sum", "work_squares"),
    Column("scaled", Integer, server_default="0"),  # The defaults are for the rows of format 2.
    Column("newtons_sum", Double, server_default="0"),
)
activity = _clustered(
    "activity",
    _key("minute", BigInteger),
    _key("station"),
    *_columns(BigInteger, "crimps", "rejects", "shifts", "held_ms"),
)
events = Table(
    "events",
    metadata,
    _key("journal"),
    _key("number", BigInteger),
    *_columns(Text, "station", "kind"),
    *_columns(BigInteger, "time_ms", "after_seq", "setup"),
    Column("command", Text),  # the id of the command that it answers
    Column("subject", Text),  # the hash of the settings, or of the model, that it brings into use
    Index("events_by_setup", "journal", "setup", "kind"),
    Index("events_by_command", "command"),
    Index("events_by_subject", "subject"),
    Index("events_by_kind", "kind", "time_ms"),
)
marks = _clustered(
    "marks",
    _key("journal"),
    _key("seq", BigInteger),
    _key("kind"),  # `label`, `acknowledge` or `held`
    Column("number", BigInteger),  # of the latest such event that names this crimp
    Column("word", Text),  # the label, or `scrap` or `good`
    Column("person", Text),
    Column("time_ms", BigInteger),
)
unpassed = _clustered(
    "unpassed",  # rejects, teach-ins and challenges; of format 2, only each journal's latest
    _key("journal"),
    _key("seq", BigInteger),
    Column("kind", Text),
    Column("time_ms", BigInteger),
)
parts = _clustered(
    "parts",  # only the crimps for which a PLC announced an id
    _key("journal"),
    _key("seq", BigInteger),
    *_columns(Text, "station", "part", "part_tag", "order_tag"),  # The tags are in one letter case.
    *_columns(BigInteger, "setup", "time_ms"),
    Column("passed", Boolean),
    Index("parts_by_tags", "part_tag", "order_tag"),
)
stations = Table(
    "stations",
    metadata,
    _key("station"),
    Column("status", Text),
    Column("state", Text),
    Column("heard_ms", BigInteger),  # by the recorder's clock
    *_columns(BigInteger, "status_ms", "held_since_ms"),  # by the station's
    Column("retired", Boolean),
)

# The plant's own state.

recorder = Table(
    "recorder",  # one row
    metadata,
    Column("format", Integer),
    Column("connected_ms", BigInteger),  # when `serve` was last known to be subscribed
    Column("caught_up_ms", BigInteger),  # when it last had all that the broker held for it
    Column("away", Boolean),  # whether it is known to have stopped, or lost the broker, since
)
roll_outs = Table(
    "roll_outs",
    metadata,
    _key("number", Integer),
    Column("time_ms", BigInteger),
    Column("token", Text),  # makes the ids of its commands unlike those from any other record
    Column("change", Text),  # JSON, for people and the page
    Column("takes_back", Integer),  # the first of the roll-outs that it undoes
    Column("command", Text),  # JSON, with the file
)
deliveries = _clustered(
    "deliveries",
    _key("roll_out", Integer),
    _key("station"),
    *_columns(Text, "state", "answer"),
    Column("attempt", Integer),
    Column("sent_ms", BigInteger),  # null if it is to be sent at once
    Column("journal", Text),  # the press's, at the latest attempt
    Index("deliveries_by_state", "state"),
)
