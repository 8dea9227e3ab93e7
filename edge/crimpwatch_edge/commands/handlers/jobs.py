"""The engineer's commands on jobs: recipes, names and set-ups."""

import msgspec
from msgspec.structs import asdict, replace

from crimpwatch_edge.commands import types
from crimpwatch_edge.commands.request import Request
from crimpwatch_edge.journal import JournalReader, Query
from crimpwatch_edge.station import setups
from crimpwatch_edge.station.preview import preview
from crimpwatch_edge.station.settings import differences
from crimpwatch_edge.station.state import State
from crimpwatch_edge.wording import RefusalError, Remark, say
from crimpwatch_shared.recipes import MAX_JOBS, Recipe, folded, problem_in


def check_name(state: State, *names: str, anyway: bool) -> None:
    """Of jobs that are about to be used, and perhaps made."""
    new = [name for name in names if name not in state.jobs]
    if len(state.jobs) + len(new) > MAX_JOBS:
        raise RefusalError("too_many_jobs", most=MAX_JOBS)
    if new and not anyway:
        known = {folded(name): name for name in state.jobs}
        for name in new:
            if known.setdefault(folded(name), name) != name:
                raise RefusalError("job_case_slip", job=name, known=known[folded(name)])


def try_recipes(request: Request[types.StoreRecipes]) -> Remark | None:
    """Shows what the change would have done to stored crimps, and stops there if a verdict would differ."""
    state, action = request.state, request.action
    recipes = {recipe.job: recipe for recipe in (_merged(state, fields) for fields in action.recipes)}
    check_name(state, *recipes, anyway=action.anyway)
    added = [name for name in recipes if name not in state.jobs]
    changed = {
        name: differences(asdict(state.jobs[name].recipe), asdict(recipe))
        for name, recipe in recipes.items()
        if name in state.jobs and recipe != state.jobs[name].recipe
    }
    previews, untried = preview(request.station, [recipes[name] for name in changed])
    notes = [
        say("preview", job=p.job, crimps=p.crimps, rejected=len(p.newly_rejected), passed=len(p.newly_passed))
        for p in previews
    ] + [say("unpreviewed", jobs=untried)] * bool(untried)
    values = {
        "added": added,
        "added_count": len(added),
        "changed": changed,
        "changed_count": len(changed),
        "previews": previews,
        "unpreviewed": untried,
    }
    if action.preview:
        return say("recipes_previewed", *notes, **values)
    if not action.anyway and (untried or any(p.newly_rejected or p.newly_passed for p in previews)):
        raise RefusalError("would_change", *notes, **values)
    request.detail["new_recipes"] = [
        {field: value for field, value in asdict(recipes[name]).items() if value} for name in added
    ]
    request.prepared = [recipes[name] for name in (*added, *changed)], notes, values
    return None


def store_recipes(request: Request[types.StoreRecipes]) -> Remark:
    state, (recipes, notes, values) = request.state, request.prepared
    jobs = {recipe.job: replace(state.job_named(recipe.job), recipe=recipe) for recipe in recipes}
    request.station.change(replace(state, jobs=state.jobs | jobs))
    began_again = request.state.run.setup.number != state.run.setup.number
    return say("recipes_stored", *notes, say("teach_begins_again") if began_again else None, **values)


def rename(request: Request[types.Rename]) -> Remark:
    state, old, new = request.state, request.action.job, request.action.to
    _check_known(state, old)
    if new in state.jobs:
        raise RefusalError("job_exists", job=new)
    job = state.jobs[old]
    state = replace(state, jobs={name: other for name, other in state.jobs.items() if name != old})
    check_name(state, new, anyway=request.action.anyway)
    job = replace(job, recipe=replace(job.recipe, job=new), former_names=(*job.former_names, old))
    recent = tuple(new if name == old else name for name in state.common.recent_jobs)
    state = replace(state, jobs=state.jobs | {new: job}).with_common(recent_jobs=recent)
    request.station.state = state.with_run(job=new) if state.run.job == old else state
    return say("renamed", job=old, to=new)


def retire(request: Request[types.Retire]) -> Remark:
    state, job, restore = request.state, request.action.job, request.action.restore
    _check_known(state, job)
    if job == state.run.job and not restore:
        raise RefusalError("job_running", job=job)
    recent = tuple(name for name in state.common.recent_jobs if restore or name != job)
    request.station.state = state.with_job(job, retired=not restore).with_common(recent_jobs=recent)
    return say("restored" if restore else "retired", job=job)


def find_recorded_job(request: Request[types.Void]) -> None:
    """The state knows only a job's first and latest set-ups. The journal has the others."""
    with JournalReader(request.station.intake.journal.directory) as reader:
        request.prepared = next(
            (setup.job for setup in reader.setups(Query(setup=request.action.setup))), None
        )


def void(request: Request[types.Void]) -> Remark:
    station, number, running = request.station, request.action.setup, request.state.run.setup.number
    if number > running:
        raise RefusalError("setup_unknown", setup=number)
    if job := setups.job_of(station.state, number, request.prepared):
        station.state = setups.voided(station.state, job, number)
    request.detail["voided_setup"] = number
    # A teach-in under way may lean on what the void set-up learnt, or on its reference.
    again = number == running or (job == station.state.run.job and station.judge.state == "teaching")
    if again:
        station.begin_setup()
    return say(
        "voided",
        say("make_crimps", crimps=station.judge.teach_crimps) if again else None,
        setup=number,
        job=job,
    )


def listing(request: Request[types.ListJobs]) -> Remark:
    state = request.state
    jobs = [
        {
            "recipe": job.recipe,
            "retired": job.retired,
            "quick": bool(state.approved(name)),
            "approved": [setup for setup in state.approved(name) if setup > 0],
            "model": state.model_of(name),
            "counts": state.run.counts if name == state.run.job else job.counts,
        }
        for name, job in sorted(state.jobs.items())
    ]
    return say("listed", count=len(jobs), jobs=jobs)


def _check_known(state: State, job: str) -> None:
    if job not in state.jobs:
        raise RefusalError("job_unknown", job=job)


def _merged(state: State, fields: dict[str, str | float | None]) -> Recipe:
    name = str(fields.get("job"))
    stored = asdict(state.jobs[name].recipe) if name in state.jobs else {}
    try:
        return msgspec.convert(stored | fields, Recipe)
    except msgspec.ValidationError as error:
        raise RefusalError("bad_recipe", job=name[:50], problem=problem_in(error)) from None
