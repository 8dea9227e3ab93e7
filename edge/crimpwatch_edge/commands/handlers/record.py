"""The commands that only the journal has to carry out."""

from dataclasses import asdict

from crimpwatch_edge.commands import types
from crimpwatch_edge.commands.request import Request
from crimpwatch_edge.journal.labels import Labelling
from crimpwatch_edge.wording import RefusalError, Remark, say


def label(request: Request[types.Label]) -> Remark:
    action, journal = request.action, request.station.intake.journal
    # Whoever names one crimp, or takes labels away, means just that.
    overwrite = action.overwrite or len(action.seqs) == 1 or not action.label
    labelling = journal.label(
        action.seqs, action.label, request.user_name, overwrite=overwrite, preview=action.preview
    ).result()
    if action.preview:
        return _counted("labels_previewed", labelling)
    if action.label and not (labelling.changed or labelling.unchanged or labelling.left_alone):
        raise RefusalError("no_such_crimp")
    request.detail["changed"] = labelling.changed
    return _counted("labelled", labelling)


def undo_label(request: Request[types.UndoLabel]) -> Remark:
    undone = request.station.intake.journal.undo_label(request.action.number, request.user_name)
    if (labelling := undone.result()) is None:
        raise RefusalError("nothing_to_undo")
    return say("labelled", summary=labelling.text, **asdict(labelling))


def resend(request: Request[types.Resend]) -> Remark:
    action, journal = request.action, request.station.intake.journal
    resent = journal.resend(action.from_seq, action.to_seq, action.from_event, action.to_event).result()
    return say("resent", summary=resent.text, **asdict(resent))


def _counted(code: str, labelling: Labelling) -> Remark:
    spared = say("labels_kept") if labelling.left_alone else None
    return say(code, spared, summary=labelling.text, **asdict(labelling))
