"""The part of `sgpo check` that spends a little: a rollout, and a try of the proposer."""

import secrets
from contextlib import suppress
from random import Random

from sgpo.common.text import count, trim
from sgpo.config import Config
from sgpo.edits.evidence import case_of
from sgpo.edits.invalid import Invalid
from sgpo.edits.operations import operations_of
from sgpo.edits.proposers import ProposalInput
from sgpo.edits.proposers.command import CommandProposer
from sgpo.edits.request import draw_request
from sgpo.errors import InputError, SgpoError
from sgpo.evaluation.evaluator import trials
from sgpo.evaluation.resources import RunResources, open_resources
from sgpo.evaluation.trace import REFUSED, invoked
from sgpo.harness.layout import Harness
from sgpo.models.failures import Rejected
from sgpo.models.usage import UsageScope
from sgpo.project import Project
from sgpo.search.costs import CostEstimate, estimate_baseline, estimate_rollouts, estimate_round
from sgpo.search.services import proposer_tools
from sgpo.setup.findings import Checkup, Estimate, ModelUse
from sgpo.store.ledger import Ledger
from sgpo.store.records import Cost
from sgpo.store.scored import ScoredRollout, mean_cost

MOST_ROLLOUTS = 8


def try_out(project: Project, harness: Harness, checkup: Checkup) -> Checkup:
    account, replays, problems = f"check-{secrets.token_hex(8)}", list[ScoredRollout](), []
    try:
        with open_resources(project, account) as resources:
            checkup = checkup.replace(sandbox=resources.pool.traits.kind)
            _roll_out(project, resources, account, replays)
            _try_proposer(project, resources, harness, replays)
    except SgpoError as problem:
        problems.append(str(problem))
    config, trace = project.config, [event for replay in replays for event in replay.rollout.trace]
    refusals = [str(event[REFUSED]) for event in trace if REFUSED in event]
    problems += [f"The harness did not get what it asked for. {r}" for r in dict.fromkeys(refusals)]
    errors = [replay.rollout.error for replay in replays if replay.rollout.error]
    if errors and len(errors) == len(replays):
        problems.append(errors[0])
    models = _models(
        config, [str(event["model"]) for event in trace if {"call", "model"} <= event.keys()]
    )
    spent = Ledger(project.database, account).spending()
    checkup = checkup.replace(
        models=models, scores=[r.score.value for r in replays], spent=spent, problems=problems
    )
    if problems:
        return checkup
    estimate = _estimate(project, harness, mean_cost(replays), spent.usd is not None)
    warnings = _doubts(config, harness, replays, models) + [
        f"On one task, it went wrong. {e}" for e in errors[:1]
    ]
    if estimate.rounds < 1 <= config.search.rounds:
        warnings.append("The budget does not cover one round and the release test. Raise it.")
    return checkup.replace(estimate=estimate, warnings=checkup.warnings + warnings)


def _roll_out(
    project: Project, resources: RunResources, account: str, replays: list[ScoredRollout]
) -> None:
    """One rollout, and more only while every score is the lowest, or every one the highest."""
    tasks = project.splits.optimisation[:MOST_ROLLOUTS]
    # New seeds: a stored rollout would say nothing about today's key.
    for trial in trials(project.snapshot_baseline(), tasks, [0], account):
        replays += resources.evaluator.evaluate([trial], "check")
        scores = {replay.score.value for replay in replays}
        broken = len(replays) > 1 and all(replay.rollout.error for replay in replays)
        if broken or len(scores) > 1 or scores.isdisjoint(project.config.scorer.range):
            return


def _try_proposer(
    project: Project, resources: RunResources, harness: Harness, replays: list[ScoredRollout]
) -> None:
    config = project.config
    kinds = config.proposer.kinds
    own = [o for o in operations_of(config.proposer) if config.proposer.kind_for(o) == "command"]
    if own:
        request = draw_request(
            harness, 1, ["add_rule"] if "add_rule" in own and harness.agents else own, Random(0)
        )
        cases = [case_of(replay, config.scorer.range[1]) for replay in replays]
        brief = ProposalInput(harness, 1, request, request.targets, "", cases, seed=0)
        outcome = CommandProposer(proposer_tools(project, resources)).propose(brief).outcome
        # With no failure to work from, a sound command might give up too.
        if isinstance(outcome, Invalid) and any(case.failed for case in cases):
            raise InputError(f"Correct proposer.command: {outcome}")
    needed = kinds & {"model", "agent"} or (own and config.models.proposer)
    for meter in filter(
        None, [resources.clients.proposer if needed else None, resources.clients.reviewer]
    ):
        with suppress(Rejected):  # some models want more room than this, and have accepted the key
            meter.ask("Say OK.", 0, UsageScope("check"))


def _models(config: Config, requested: list[str]) -> list[ModelUse]:
    sections = config.models.configured()
    routed = {
        name: f'models.routes."{name}"' if name in config.models.routes else "models.agent"
        for name in requested
    }
    return [
        ModelUse(requested=n, section=s, model=sections[s].name)
        for n, s in routed.items()
        if s in sections
    ]


def _doubts(
    config: Config, harness: Harness, replays: list[ScoredRollout], models: list[ModelUse]
) -> list[str]:
    doubts, first = [], replays[0]
    scores, tried = {replay.score.value for replay in replays}, count(len(replays), "task")
    if scores == {config.scorer.range[0]}:
        doubts.append(
            f"The scorer failed all {tried} that were tried. Is it the right one? "
            f"One output was {trim(first.rollout.output, 200)!r}. "
            f"{trim(first.score.feedback, 200)}".strip()
        )
    if scores == {config.scorer.range[1]}:
        doubts.append(
            f"The baseline is perfect on all {tried} that were tried, so there may be no room to "
            "improve. `sgpo eval` scores a whole split. Add harder tasks."
        )
    for use in models:
        if use.section == "models.agent" and use.requested not in (
            use.model,
            use.model.partition("/")[2],
            "default",
        ):
            doubts.append(
                f"The harness asks for {use.requested}, which the routes leave out, so it gets "
                f'{use.model}. To keep it, add [models.routes."{use.requested}"].'
            )
    trace = [event for replay in replays for event in replay.rollout.trace]
    if any(event.get("cut_off") for event in trace):
        doubts.append(
            "A reply was cut off. If the harness allows more, raise the model's max_tokens, "
            "which is the most that any call gets."
        )
    if models and (unseen := [name for name in harness.agents if not invoked(name, trace)]):
        doubts.append(
            f"No model call in {tried} held the prompt of {', '.join(unseen)}. "
            "Take any that the harness never reads out of harness.agents."
        )
    return doubts


def _estimate(project: Project, harness: Harness, cost: Cost, priced: bool) -> Estimate:
    config, splits = project.config, project.splits
    release = estimate_rollouts(config, cost, 2 * len(splits.final) * config.release.replays)
    once = estimate_baseline(config, cost, len(splits.validation)).plus(release)
    a_round = estimate_round(config, cost, len(splits.validation), harness.characters)
    caps = (getattr(config.budget, cap) for cap in CostEstimate._fields)
    prices = zip(caps, once, a_round, strict=True)
    affordable = (int((cap - fixed) / each) for cap, fixed, each in prices if cap and each)
    rounds = max(0, min([config.search.rounds, *affordable]))
    total = once.plus(a_round, rounds)
    return Estimate(
        tokens_a_rollout=round(cost.tokens),
        tokens_a_round=round(a_round.tokens),
        rounds=rounds,
        tokens=round(total.tokens),
        usd=total.usd if priced else None,
        minutes=total.minutes,
    )
