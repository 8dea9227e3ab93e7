"""All that the agent says to people, by code. The screen words the same codes and values in its languages."""

from dataclasses import dataclass, field
from typing import Any

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.messages import plain

HOLDS = {
    "starting": "listening to the sensor's first samples",
    "sensor": "{problem}",
    "gap": "samples were lost: {problem}",
    "journal": "{problem}",
    "hang": "the judging loop stalled for over {seconds} s",
    "unclean_stop": "the agent did not stop cleanly, and {span} went unwatched; check the crimps made since",
    "unconfirmed": "the teach-in is not confirmed yet; check its crimps and confirm it",
    "teach_refused": "{reason}",
    "reject": "{reasons}",
    "shift": "{reason}; check crimps {first_seq} to {last_seq}",
    "drift": "{reason}",
    "batch_complete": "order {order} has its {quantity} good crimps; begin the next order, or end the batch",
    "rejects_in_a_row": "{count} rejects in a row; call the engineer",
    "challenge_failed": "the monitor caught only {caught} of {made} crimps of the {kind} challenge",
    "model": "model {model} cannot be used, so the job goes on without it; load it again",
}

RESULTS = {
    "teach_begun": "Set-up {setup} begins: make {crimps} good crimps.",
    "confirmed": "The teach-in is confirmed.",
    "confirmed_anyway": "The teach-in is confirmed, although {doubts}.",
    "acknowledged": "Acknowledged: {holds}.",
    "nothing_to_acknowledge": "There was nothing to acknowledge.",
    "job_kept": "The job is '{job}' already, and keeps its set-up.",
    "job_begun": "The job is now '{job}'.",
    "context_set": "The context is now: {context}.",
    "batch_begun": "Order {order} runs, with {good} good crimps so far. Its quantity: {quantity}.",
    "batch_closed": "The batch has ended.",
    "challenge_begun": "Challenge {kind}: the next {count} crimps must have this defect. None will pass.",
    "challenge_cancelled": "The challenge is cancelled.",
    "signed_in": "{user} is signed in, as {role}.",
    "labelled": "{summary}",
    "labels_previewed": "Not labelled yet. {summary}",
    "resent": "{summary}",
    "voided": "Set-up {setup} is void: nothing is learnt from it, and no teach-in is compared with it.",
    "recipes_stored": "Recipes stored: {added_count} new, {changed_count} changed.",
    "recipes_previewed": "Not stored yet: {added_count} new recipes, {changed_count} changed.",
    "renamed": "Job '{job}' is now called '{to}'.",
    "retired": "Job '{job}' is retired.",
    "restored": "Job '{job}' is in use again.",
    "loaded": "Model {model} now guards {scope}.",
    "shadow_loaded": "Model {model} now shadows {scope}, and decides nothing.",
    "unloaded": "Model {model} is taken off {scope}.",
    "rolled_back": "The model of {scope} is now: {model}.",
    "model_unchanged": "Nothing had to change for {scope}.",
    "user_added": "{name} may sign in, as {role}.",
    "user_removed": "{name} is removed.",
    "listed": "{count} listed.",
}

NOTES = {
    "make_crimps": "Make {crimps} good crimps.",
    "quick_offered": "The job has an approved reference, so a quick teach-in would need only {crimps}.",
    "carried_over": "Still set from the last job: {carried}. Change what is no longer true.",
    "still_held": "Still held: {holds}.",
    "teach_begins_again": "The teach-in begins again.",
    "job_added": "The job is new, and has no recipe.",
    "measured": "Measured: {measurements}.",
    "held_crimps": "Crimps: {seqs}.",
    "held_crimps_were": "Crimps, as {word}: {seqs}.",
    "labels_kept": "Teach crimps, challenges and crimps with another label were spared.",
    "rate_unsupported": "{caveat}",
    "own_models_stay": "These jobs keep a model of their own: {jobs}.",
    "preview": "Job '{job}', on {crimps} stored crimps: {rejected} more rejected, {passed} more passed.",
    "unpreviewed": "Too many jobs change to try them all. Not tried: {jobs}.",
    "sensitivity": "{summary}",
    "guarded_alone": "Note: {reason}.",
    "look_twice": "Look twice: {doubts}.",
    "low_headroom": "Under {least_percent}% of headroom, no monitor can see missing strands.",
    "headroom": "The headroom is {headroom_percent}%.",
}

REFUSALS = {
    "malformed": "{problem}",
    "stopping": "The agent is stopping. Send the command again once it runs.",
    "busy": "Too many commands are waiting. Try again.",
    "unrecordable": "Not done, as it could not be recorded: {problem}.",
    "not_on_record": "Done, but the journal could not record it: see the status.",
    "no_answer_yet": "The command is not on disk yet, and may still be applied. See the status.",
    "failed": "The command failed, and changed nothing. The agent's log has the cause.",
    "not_possible": "{problem}",
    "job_changed": "Not done: the job is now '{job}'. Look again.",
    "setup_changed": "Not done: set-up {setup} has begun since. Look again.",
    "hold_changed": "Not done: the press has been held for something new since. Look again.",
    "sign_in_needed": "This station has users, so a change needs a name and a PIN.",
    "wrong_pin": "That name and PIN do not match.",
    "user_locked": "Too many wrong PINs. Wait {seconds} s.",
    "engineer_needed": "Only an engineer may do this.",
    "no_engineer_left": "A station with users needs an engineer among them.",
    "user_unknown": "There is no user {name}.",
    "too_many_users": "A station keeps at most {most} users.",
    "nothing_to_confirm": "There is no finished teach-in to confirm. Teach first.",
    "teach_doubtful": "Not confirmed: {doubts}. Check the set-up and teach again, or confirm it anyway.",
    "measurement_needed": "Not confirmed: the recipe needs {name}, measured. Least: {min}. Most: {max}.",
    "measurement_outside": "Not confirmed: {name} is {value}, outside its limits. Least: {min}. Most: {max}.",
    "no_approved_reference": "Job '{job}' has no approved reference yet, so it needs a full teach-in.",
    "hold_lasts": "Acknowledging cannot lift this hold: {holds}.",
    "job_case_slip": "There is a job '{known}' already. Use that name, or make '{job}' anyway.",
    "job_retired": "Job '{job}' is retired. An engineer can restore it.",
    "job_unknown": "There is no job '{job}'.",
    "job_exists": "There is a job '{job}' already.",
    "job_running": "Job '{job}' is running. Change to another first.",
    "job_needs_model": "Job '{job}' needs a model, since this agent was started not to teach.",
    "too_many_jobs": "A station keeps at most {most} jobs. Rename one that is no longer made.",
    "context_full": "The context holds at most {most} names. Remove one by giving it no text.",
    "batch_running": "Order {order} runs as a batch. End it, or begin the next.",
    "not_judging": "A challenge needs a confirmed teach-in.",
    "setup_unknown": "There is no set-up {setup}.",
    "no_such_crimp": "The journal holds no crimp with such a seq. Check the numbers.",
    "nothing_to_undo": "There is no such labelling to undo, or it has been undone already.",
    "bad_recipe": "Job '{job}': {problem}.",
    "would_change": "Not stored: this would have changed verdicts. Look at them, then store it anyway.",
    "bad_model": "{problem}",
    "model_of_table": "{name}: trained on a table, so it cannot judge strokes. Train one on curves.",
    "model_simulated": "{name}: trained on simulated crimps, so it may not judge a real sensor.",
    "no_model": "There is no such model to take off {scope}.",
    "no_earlier_model": "There is no earlier model for {scope}.",
}

EVENTS = {
    "started": "Watching job '{job}' at {rate_hz} Hz. Loaded model: {model}.",
    "stopped": "Stopped. This job: {counts}.",
    "unwatched": "By the synchronised clock, up to {unwatched_s} s went unwatched before this start.",
    "settings": "The settings with hash {settings} are now in force.",
    "config": "The config has changed: {names}.",
    "taught": "The reference was learnt from crimps {first_seq} to {last_seq}.",
    "tool_wear": "{reason}",
    "challenge_result": "Challenge {kind}: {caught} of {made} caught.",
    "batch_ended": "Order {order} has ended: {counts}.",
}

TEXTS = HOLDS | RESULTS | NOTES | REFUSALS | EVENTS
MOST_SHOWN = 20
"""Of a list, in a text. The values hold all of it."""


@dataclass(frozen=True)
class Remark:
    code: str
    text: str
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """As the result of a command: whether that was obeyed."""
        return self.code not in REFUSALS


def say(code: str, /, *notes: Remark | None, **values: object) -> Remark:
    """Each note that is not None follows as a further sentence, and is kept under `notes` in the values."""
    given = plain(values)
    text = TEXTS[code].format_map({name: _shown(value) for name, value in given.items()})
    if further := [note for note in notes if note]:
        text, given["notes"] = " ".join([text, *(note.text for note in further)]), plain(further)
    return Remark(code, text, given)


class RefusalError(InputError):
    """A command that is not obeyed."""

    def __init__(self, code: str, /, *notes: Remark | None, **values: object) -> None:
        self.remark = say(code, *notes, **values)
        self.code, self.values = code, self.remark.values
        super().__init__(self.remark.text)


def _shown(value: object) -> str:
    match value:
        case None | [] | () | {} if not value:
            return "none"
        case {"code": _, "text": str(text)}:
            return text
        case dict():
            return ", ".join(f"{name}={_shown(item)}" for name, item in value.items())
        case list() | tuple():
            separator = "; " if isinstance(value[0], dict) else ", "
            return separator.join(map(_shown, value[:MOST_SHOWN])) + (", ..." * (len(value) > MOST_SHOWN))
        case float():
            return f"{value:g}"
    return str(value)
