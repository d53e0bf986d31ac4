"""Decide what a run has to do, from hashes alone. Nothing is written before `Draft.save`."""

import uuid
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from detoxeval.assessments.base import Assessment, Drawing
from detoxeval.cache.store import ModelCache
from detoxeval.cache.users import note_use
from detoxeval.campaign import inference_job
from detoxeval.campaign.assessments import ASSESSMENTS
from detoxeval.campaign.boards import Boards
from detoxeval.campaign.housekeeping import clear_scratch
from detoxeval.campaign.needs import other_inputs, task_data
from detoxeval.campaign.partitions import Partition, Partitions
from detoxeval.campaign.plan import BoardPlan, Offer, Plan, Workload
from detoxeval.core.errors import ConfigError, Finding, some
from detoxeval.core.files import lies_in, write_bytes
from detoxeval.core.signatures import signature
from detoxeval.models.base import Input
from detoxeval.models.resolved import PORTABLE, ResolvedModel
from detoxeval.scoring import close_calls
from detoxeval.scoring.inference import Demand, uncached, unmet
from detoxeval.scoring.shards import estimate_tokens, split
from detoxeval.workspace import layout, records
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Workspace, code_digest
from detoxeval.workspace.ownership import OwnedFiles, Warn, set_aside_changed

# These say where and how a run works, and decide nothing that it publishes.
_RUN_ONLY_KEYS = {"cache", "shards", "cluster", "device", "strict", "training"}


@dataclass(frozen=True)
class Request:
    """What a run is asked for, and how it will run."""

    targets: Collection[str] = ()
    """Names or paths."""
    force: bool = False
    afresh: bool = True
    """Whether a user's code that declares no files is run again. Not for a look at the results."""
    has_generated: bool = False
    """Whether the baselines have just written, in this same run."""
    cluster_device: str | None = None
    """What `device: auto` stands for, if the jobs go to a cluster."""


@dataclass(frozen=True)
class Draft:
    """A plan, with all that must be on disk before its first job starts."""

    plan: Plan
    workspace: Workspace
    caches: list[ModelCache]
    pending: dict[str, list[list[Input]]]
    """By model signature, the inputs of each inference job."""
    altered: list[Path]
    """The stale partitions that someone has changed. Snakemake would delete them."""
    used: set[str]
    """The signatures of the models that this run reads."""
    warnings: list[str]

    def save(self, gpus: list[str], warn: Warn) -> None:
        """`gpus` are those that the inference jobs on this machine share out."""
        plan, device = self.plan, self.plan.config.device
        stores = self.workspace.stores(plan.config)
        self.workspace.resolver.save()
        self.workspace.snapshots.save()
        stores.rescue()
        note_use(stores.cache, plan.root, self.used)
        if any(workload.model.is_undeclared for workload in plan.workloads.values()):
            clear_scratch(stores.scratch)
        for planned in plan.boards.values():
            Partitions(planned.board).note_teams()
        set_aside_changed(plan.root, self.altered, warn)
        for cache in self.caches:
            cache.set_aside_damaged()
        for key, workload in plan.workloads.items():
            order = inference_job.Order(
                model=workload.model,
                cache=stores.root_of(workload.model),
                device=device,
                gpus=[] if workload.model.is_remote else gpus,
            )
            for shard, inputs in enumerate(self.pending.pop(key)):
                order.write(
                    plan.root / layout.ORDER.format(run=plan.run, model=key, shard=shard), inputs
                )
        write_bytes(plan.root / layout.PLAN, plan.model_dump_json().encode())


def plan_run(read: Boards, request: Request) -> Draft:
    """What it takes to bring a campaign's results up to date."""
    planner, intakes = _Planner(read, request), read.intakes.values()
    planner.require_free_outputs()
    unwritten = [demand for intake in intakes for demand in intake.unwritten]
    if unwritten or (request.afresh and not request.has_generated):
        unwritten += [demand for intake in intakes for demand in intake.undeclared]
    if unwritten:
        planner.planned = {board.prefix: BoardPlan(board=board) for board in read.boards}
        planner.add_demands(unwritten)
    else:
        for board in read.boards:
            planner.plan_board(board)
    return planner.draft(generating=bool(unwritten))


def _named_targets(offers: list[Offer], targets: Collection[str]) -> set[str]:
    """The assessments' targets among `targets`. To name one's file is to name its target."""
    for kind in ASSESSMENTS:
        offered = any(isinstance(offer.assessment, kind) for offer in offers)
        if kind.targets and kind.targets[0] in targets and not offered:
            raise ConfigError(f"The target `{kind.targets[0]}` needs {kind.needs}.")
    by_file = (offer.assessment for offer in offers if not set(offer.paths).isdisjoint(targets))
    return {*targets, *(name for assessment in by_file for name in assessment.targets[:1])}


def _asked(demand: Demand, inputs: Collection[Input]) -> Collection[Input]:
    """What the model gets of `inputs`. A fast classifier's are contests, which share texts."""
    return close_calls.texts_of(inputs) if demand.model.referee else inputs


class _Planner:
    """Plans the boards in their order, and gathers what they ask of each model."""

    def __init__(self, read: Boards, request: Request) -> None:
        self._read, self._request = read, request
        self._targets = _named_targets(read.offers, request.targets)
        self._workspace, self._config = read.workspace, read.config
        self._root, self._stores = read.workspace.root, read.workspace.stores(read.config)
        self._inputs = task_data(self._root, read.config) + other_inputs(self._root, read.config)
        self._caches: dict[str, ModelCache] = {}
        self._demands: dict[str, Demand] = {}
        self._altered: list[Path] = []
        self._warnings = [text for intake in read.intakes.values() for text in intake.warnings]
        self._owned = {
            board.prefix: OwnedFiles(self._root, board.folder / layout.RUN_RECORD, self._inputs)
            for board in read.boards
        }
        self.planned: dict[str, BoardPlan] = {}

    def require_free_outputs(self) -> None:
        """Refuse a run that would write over an input, or over a file of the user's own."""
        for board in self._read.boards:
            names = []
            for offer in self._wanted_offers(board):
                if isinstance(drawing := offer.assessment, Drawing):
                    owned = OwnedFiles(self._root, board.folder / drawing.record_name, self._inputs)
                    owned.require_free(Path(name).name for name in offer.files)
                else:
                    names += offer.files
            self._owned[board.prefix].require_free(names)

    def plan_board(self, board: Board) -> None:
        partitions, snapshots = Partitions(board), self._workspace.snapshots
        stale = self._stale(board, partitions)
        assessments = list(self._assessments(board))
        planned = self._stamped(board, assessments)
        planned.current = not stale and self._is_current(planned)
        demands = []
        if not planned.current:
            demands = [demand for each in assessments for demand in self._demands_of(each, board)]
        if any(assessment.waiting for assessment in assessments):  # That is part of the stamp.
            planned = self._stamped(board, assessments)
            planned.current = not stale and self._is_current(planned)
        if not planned.current:
            planned.stale = stale
            self._altered += partitions.altered(stale, self._owned[board.prefix].last_record)
            self.add_demands(demands)
            for role in board.models:
                answers = board.phase.answers(snapshots, planned.stale_slices(role))
                self.add_demands(board.scoring.demand(role, rows) for _, rows in answers)
        self.planned[board.prefix] = planned

    def add_demands(self, demands: Iterable[Demand]) -> None:
        for demand in demands:
            empty = Demand(demand.model, set(), demand.purpose)
            self._demands.setdefault(demand.model.signature, empty).inputs.update(demand.inputs)

    def draft(self, *, generating: bool) -> Draft:
        caches, pending, workloads = [], {}, {}
        for key, demand in self._demands.items():
            caches.append(cache := self._cache(demand.model))
            missing = list(demand.inputs) if demand.model.is_undeclared else unmet(demand, cache)
            jobs = 1 if demand.model.is_remote else self._config.shards
            by = close_calls.source_of if demand.model.referee else tuple
            pending[key] = split(missing, jobs, cache.size(), by)
            workloads[key] = Workload(
                model=demand.model,
                purpose=demand.purpose,
                inputs=len(_asked(demand, demand.inputs)),
                pending=len(
                    uncached(cache, _asked(demand, missing)) if demand.model.referee else missing
                ),
                shards=[estimate_tokens(_asked(demand, shard)) for shard in pending[key]],
            )
            self._warnings += [
                f"{path} is damaged. It is set aside, and its values made again."
                for path in cache.damaged
            ]
        published = records.published_prefixes(self._workspace.root / layout.RESULTS)
        plan = Plan(
            run=uuid.uuid4().hex[:8],
            root=self._workspace.root,
            config=self._config,
            offers=self._read.offers,
            boards=self.planned,
            workloads=workloads,
            retiring=[prefix for prefix in published if prefix not in self.planned],
            inputs=self._inputs,
            targets=sorted(self._targets),
            generating=generating,
        )
        used = self._used_models()
        return Draft(plan, self._workspace, caches, pending, self._altered, used, self._warnings)

    def _used_models(self) -> set[str]:
        models = [model for each in self.planned.values() for model in each.models.values()]
        models += [model.referee for model in models if model.referee]
        models += [earlier for model in models for earlier in model.predecessors]
        return {model.signature for model in models}

    def _stale(self, board: Board, partitions: Partitions) -> list[Partition]:
        due = {
            metric
            for metric in board.protocol.metrics
            if self._request.force
            or (self._request.afresh and board.protocol.is_undeclared(metric))
        }
        return [
            each
            for each in partitions.all()
            if each.metric in due or not partitions.is_current(each)
        ]

    def _is_current(self, planned: BoardPlan) -> bool:
        """Whether a board that has no stale partition is published as this run would publish it."""
        board, earlier = planned.board, [each.board for each in self.planned.values()]
        read = (
            other for each in planned.assessments for other in each.predecessors(board, earlier)
        )
        return (
            not self._request.force
            and records.is_current(board)
            and not any(self.planned[other.prefix].stale for other in read)
            and all(lies_in(path, self._inputs) for path in Partitions(board).strays())
        )

    def _wanted_offers(self, board: Board) -> Iterator[Offer]:
        """Those that are asked for, and but for drawings those that an earlier run published."""
        record = self._owned[board.prefix].last_record
        for offer in self._read.offers:
            if offer.prefix == board.prefix and (
                self._is_asked(offer.assessment)
                or records.lists_folder(board.folder, record, offer.assessment.key)
            ):
                yield offer

    def _assessments(self, board: Board) -> Iterator[Assessment]:
        for offer in self._wanted_offers(board):
            assessment = offer.assessment.model_copy()
            if not isinstance(assessment, Drawing):
                config = self._config.model_copy(update={"device": self._device(assessment, board)})
                assessment.resolve(config, board.protocol_name, self._workspace.resolver)
                assessment.read(board, self._read.intakes[board.phase.name].read_table)
                yield assessment

    def _device(self, assessment: Assessment, board: Board) -> str:
        """Where its models run. One that is only kept up to date stays with the values it has."""
        published = assessment.published_device(self._owned[board.prefix].last_record)
        if published and not self._is_asked(assessment):
            return published
        device = self._config.device
        return (self._request.cluster_device or device) if device == "auto" else device

    def _is_asked(self, assessment: Assessment) -> bool:
        return not assessment.targets or not self._targets.isdisjoint(assessment.targets)

    def _demands_of(self, assessment: Assessment, board: Board) -> list[Demand]:
        """What it needs. Unless it is asked for, a team that would cost it more has to wait."""
        snapshots, teams = self._workspace.snapshots, board.phase.scored
        demands = list(assessment.demands(board, snapshots))
        if self._is_asked(assessment) or not self._are_costly(demands, board):
            return demands
        costly = [
            entry.team
            for slug, entry in teams.items()
            if self._are_costly(assessment.demands(board.with_only([slug]), snapshots), board)
        ]
        assessment.waiting = board.roster.with_their_repeats(
            costly, (e.team for e in teams.values())
        )
        covered = [slug for slug, entry in teams.items() if entry.team not in assessment.waiting]
        message = (
            f"{assessment.key} does not yet cover {some(assessment.waiting, most=20)}. The target "
            f"`{assessment.targets[0]}` adds what is missing."
        )
        assessment.remarks = [*assessment.remarks, Finding("warning", "not_yet_assessed", message)]
        return list(assessment.demands(board.with_only(covered), snapshots))

    def _are_costly(self, demands: Iterable[Demand], board: Board) -> bool:
        """Whether a model that the protocol lacks would have to compute anything."""
        for demand in demands:
            if demand.model not in board.models.values():
                missing = unmet(demand, self._cache(demand.model))
                for earlier in demand.model.predecessors:
                    missing = uncached(self._cache(earlier), missing)
                if missing:
                    return True
        return False

    def _stamped(self, board: Board, assessments: list[Assessment]) -> BoardPlan:
        """The plan of a board that publishes `assessments`, with its stamp."""
        remarks = [*board.remarks, *(remark for each in assessments for remark in each.remarks)]
        board = board.model_copy(
            update={
                "remarks": list(dict.fromkeys(remarks)),
                "assessed": [a.key for a in assessments],
            }
        )
        planned = BoardPlan(board=board, assessments=assessments)
        earlier, partitions = [each.board for each in self.planned.values()], Partitions(board)
        # Without any absolute path, so that a campaign stays current when it is moved.
        left_out = {"board": {"root": True, "config": _RUN_ONLY_KEYS}}
        board.stamp = signature(
            code_digest(),
            planned.model_dump_json(exclude=left_out, context=PORTABLE),  # type: ignore[arg-type]
            list(map(partitions.stamp, partitions.all())),
            [other.stamp for each in assessments for other in each.predecessors(board, earlier)],
        )
        return planned

    def _cache(self, model: ResolvedModel) -> ModelCache:
        return self._caches.setdefault(model.signature, self._stores.of(model))
