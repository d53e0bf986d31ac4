"""Decide what a run has to do, from hashes alone. Nothing is written before `Planner.save`."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detoxeval.assessments.base import Assessment, Drawing
from detoxeval.cache.store import ModelCache
from detoxeval.cache.upkeep import note_use
from detoxeval.campaign import inference_job
from detoxeval.campaign.assessments import ASSESSMENTS
from detoxeval.campaign.housekeeping import clear_scratch
from detoxeval.campaign.inputs import other_inputs, task_data
from detoxeval.campaign.partitions import Partition, Partitions
from detoxeval.campaign.plan import BoardPlan, Plan, Workload
from detoxeval.campaign.reading import Campaign
from detoxeval.core.errors import REPLACED, ConfigError, Finding, some
from detoxeval.core.files import lies_in, write_bytes
from detoxeval.core.signatures import signature
from detoxeval.models.base import Input
from detoxeval.models.resolved import PORTABLE, ModelFiles, ResolvedModel, Resolver
from detoxeval.protocols.registry import PROTOCOLS
from detoxeval.scoring.inference import Demand, estimate_tokens, inheritable, split, uncached
from detoxeval.workspace import layout, records
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import code_digest
from detoxeval.workspace.records import OwnedFiles, Warn, set_aside_changed

# These say where and how a run works, and decide nothing that it publishes.
_RUN_ONLY_KEYS = {"cache", "shards", "cluster", "device", "strict", "training"}


@dataclass(frozen=True)
class RunRequest:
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


def _named_targets(offered: list[Assessment[Any]], targets: Collection[str]) -> set[str]:
    """The assessments' targets among `targets`. To name one's file is to name its target."""
    for kind in ASSESSMENTS:
        is_offered = any(isinstance(each, kind) for each in offered)
        if kind.targets and kind.targets[0] in targets and not is_offered:
            raise ConfigError(f"The target `{kind.targets[0]}` needs {kind.requirement}.")
    by_file = (each for each in offered if each.targets and not set(each.paths).isdisjoint(targets))
    return {*targets, *(assessment.targets[0] for assessment in by_file)}


def _is_superseded(record: Mapping[str, Any]) -> bool:
    """Whether a record is of a protocol, or a version of one, that this release cannot compute."""
    name = record.get("protocol_name", "")
    if protocol := PROTOCOLS.built_in.get(name):
        return "signature" in record and f"|v:{protocol.version}|" not in record["signature"]
    return name in REPLACED


class _NeverAskedError(Exception):
    """A model is neither in the lock file nor in a folder, so no run has used it."""


class _KnownModels(Resolver):
    """Finds only what a campaign already has, so that an unnamed target never calls the hub."""

    def source(self, name: str, revision: str | None = None) -> ModelFiles:
        if not (self.path(name).is_dir() or self.lock.has(name, revision)):
            raise _NeverAskedError
        return super().source(name, revision)


class Planner:
    """Makes the `plan` that brings a campaign's results up to date, one board after another."""

    def __init__(self, campaign: Campaign, request: RunRequest) -> None:
        self._campaign, self._request = campaign, request
        self._targets = _named_targets(campaign.offered, request.targets)
        self._workspace, self._config = campaign.workspace, campaign.config
        self._root, self._stores = self._workspace.root, self._workspace.stores(self._config)
        self._inputs = task_data(self._root, self._config) + other_inputs(self._root, self._config)
        self._owned = {
            board.prefix: OwnedFiles(self._root, board.folder / layout.RUN_RECORD, self._inputs)
            for board in campaign.boards
        }
        self._planned: dict[str, BoardPlan] = {}
        self._caches: dict[str, ModelCache] = {}
        self._demands: dict[str, Demand] = {}
        self._altered: list[Path] = []
        """The stale partitions that someone has changed. Snakemake would delete them."""
        self.pending: dict[str, list[list[Input]]] = {}
        """By model signature, the inputs of each inference job."""
        self.warnings = [text for reader in campaign.readers.values() for text in reader.warnings]
        self.plan = self._make_plan()

    def save(self, gpus: list[str], warn: Warn) -> None:
        """Write all that the first job needs. The inference jobs here share out the `gpus`."""
        plan, stores = self.plan, self._stores
        self._workspace.resolver.save()
        self._workspace.snapshots.save()
        stores.rescue()
        note_use(stores.cache, plan.root, self._used_models())
        if any(workload.model.is_undeclared for workload in plan.workloads.values()):
            clear_scratch(stores.scratch)
        for planned in plan.boards.values():
            Partitions(planned.board).note_teams()
        set_aside_changed(plan.root, self._altered, warn)
        for key, workload in plan.workloads.items():
            self._caches[key].set_aside_damaged()
            order = inference_job.InferenceOrder(
                model=workload.model,
                cache=stores.root_of(workload.model),
                device=plan.config.device,
                gpus=[] if workload.model.is_remote else gpus,
            )
            for shard, inputs in enumerate(self.pending.pop(key)):
                path = layout.ORDER.format(run=plan.run, model=key, shard=shard)
                order.write(plan.root / path, inputs)
        write_bytes(plan.root / layout.PLAN, plan.model_dump_json().encode())
        self._caches, self._demands = {}, {}  # The run lasts long, and these hold every input.

    def _make_plan(self) -> Plan:
        request, readers = self._request, self._campaign.readers.values()
        unwritten = [demand for reader in readers for demand in reader.unwritten]
        if unwritten or (request.afresh and not request.has_generated):
            unwritten += [demand for reader in readers for demand in reader.undeclared]
        self._add_demands(unwritten)
        for board in self._campaign.boards:
            self._require_free(
                board, [each for each in self._offered(board) if self._is_asked(each)]
            )
            planned = BoardPlan(board=board) if unwritten else self._plan_board(board)
            self._planned[board.prefix] = planned
        published = records.published_prefixes(self._root / layout.RESULTS)
        return Plan(
            run=uuid.uuid4().hex[:8],
            root=self._root,
            config=self._config,
            offered=self._campaign.offered,
            boards=self._planned,
            workloads={key: self._workload(demand) for key, demand in self._demands.items()},
            retiring=[
                prefix
                for prefix in published
                if prefix not in self._planned or _is_superseded(self._owned[prefix].last_record)
            ],
            inputs=self._inputs,
            targets=sorted(self._targets),
            generating=bool(unwritten),
        )

    def _require_free(self, board: Board, assessments: list[Assessment[Any]]) -> None:
        """Refuse a run that would write over an input, or over a file of the user's own."""
        names = []
        for each in assessments:
            if isinstance(each, Drawing):
                owned = OwnedFiles(self._root, board.folder / each.record_name, self._inputs)
                owned.require_free(Path(name).name for name in each.file_names)
            else:
                names += each.file_names
        self._owned[board.prefix].require_free(names)

    def _plan_board(self, board: Board) -> BoardPlan:
        partitions, record = Partitions(board), self._owned[board.prefix].last_record
        stale = self._stale(board, partitions)
        # What only an earlier run's target made stays, for as long as nothing changes.
        staying = list(self._assessments(board))
        if not stale and (planned := self._if_current(board, staying)):
            return planned
        renewed = [each for each in staying if self._can_renew(each, board)]
        demands = [demand for each in renewed for demand in self._demands_of(each, board)]
        has_waiting = any(each.waiting for each in renewed)  # That is part of the stamp.
        if has_waiting and not stale and (planned := self._if_current(board, staying)):
            return planned
        self._require_free(board, [each for each in renewed if not self._is_asked(each)])
        planned = self._stamped(board, renewed)
        planned.stale = stale
        self._altered += partitions.altered(stale, record)
        self._add_demands(demands)
        for role in board.models:
            answers = board.phase.answers(self._workspace.snapshots, planned.stale_slices(role))
            self._add_demands(board.scoring.demand(role, rows) for _, rows in answers)
        return planned

    def _add_demands(self, demands: Iterable[Demand]) -> None:
        for demand in demands:
            empty = Demand(demand.model, set(), demand.purpose)
            self._demands.setdefault(demand.model.signature, empty).inputs.update(demand.inputs)

    def _workload(self, demand: Demand) -> Workload:
        """Share out what the cache lacks between the model's jobs."""
        model, cache = demand.model, self._cache(demand.model)
        missing = list(demand.inputs) if model.is_undeclared else uncached(cache, demand.inputs)
        jobs = 1 if model.is_remote else self._config.shards
        shards = self.pending[model.signature] = split(missing, jobs, cache.size())
        self.warnings += [
            f"{path} is damaged. It is set aside, and its values made again."
            for path in cache.damaged
        ]
        if model.is_remote:  # Its one job takes the others over, and makes no call for those.
            missing = self._not_inherited(model, missing)
            shards = [missing for _ in shards]
        return Workload(
            model=model,
            purpose=demand.purpose,
            inputs=len(demand.inputs),
            pending=len(missing),
            shards=[estimate_tokens(shard) for shard in shards],
        )

    def _used_models(self) -> set[str]:
        models = [model for each in self._planned.values() for model in each.models.values()]
        models += [earlier for model in models for earlier in model.predecessors]
        return {model.signature for model in models}

    def _stale(self, board: Board, partitions: Partitions) -> list[Partition]:
        # Superseded results are retired whole, even partitions that would still be current.
        is_all_due = self._request.force or _is_superseded(self._owned[board.prefix].last_record)
        due = {
            metric
            for metric in board.protocol.metrics
            if is_all_due or (self._request.afresh and board.protocol.is_undeclared(metric))
        }
        return [
            each
            for each in partitions.all()
            if each.metric in due or not partitions.is_current(each)
        ]

    def _if_current(self, board: Board, assessments: list[Assessment[Any]]) -> BoardPlan | None:
        """The plan of a board with no stale partition, if it has published these very results."""
        planned = self._stamped(board, assessments)
        earlier = [each.board for each in self._planned.values()]
        read = (other for each in assessments for other in each.predecessors(board, earlier))
        planned.current = (
            not self._request.force
            and records.is_current(planned.board)
            and not any(self._planned[other.prefix].stale for other in read)
            and all(lies_in(path, self._inputs) for path in Partitions(board).strays())
        )
        return planned if planned.current else None

    def _offered(self, board: Board) -> list[Assessment[Any]]:
        return [each for each in self._campaign.offered if each.prefix == board.prefix]

    def _assessments(self, board: Board) -> Iterator[Assessment[Any]]:
        """Those that a target or the config names or that are published, ready to be assessed."""
        record, resolver = self._owned[board.prefix].last_record, self._workspace.resolver
        known = _KnownModels(resolver.root, resolver.lock, resolver.digests)
        for offered in self._offered(board):
            is_asked = self._is_asked(offered)
            is_wanted = is_asked or offered.is_configured or offered.is_listed_in(record)
            if isinstance(offered, Drawing) or not is_wanted:
                continue
            assessment = offered.model_copy()
            config = self._config.model_copy(update={"device": self._device(assessment, board)})
            try:
                assessment.resolve(config, board.protocol_name, resolver if is_asked else known)
            except _NeverAskedError:
                continue
            if assessment.is_listed_in(record) or self._can_renew(assessment, board):
                assessment.read(board, self._campaign.readers[board.phase.name].read_table)
                yield assessment

    def _can_renew(self, assessment: Assessment[Any], board: Board) -> bool:
        """Whether a target names it, or the config does and its own models have any values."""
        if self._is_asked(assessment):
            return True
        own = [model for model in assessment.models.values() if model not in board.models.values()]
        every = (each for model in own for each in (model, *model.predecessors))
        has_values = not own or any(self._cache(model).size() for model in every)
        return assessment.is_configured and has_values

    def _device(self, assessment: Assessment[Any], board: Board) -> str:
        """Where its models run. One that is only kept up to date stays with the values it has."""
        published = assessment.published_device(self._owned[board.prefix].last_record)
        if published and not self._is_asked(assessment):
            return published
        device = self._config.device
        return (self._request.cluster_device or device) if device == "auto" else device

    def _is_asked(self, assessment: Assessment[Any]) -> bool:
        return not assessment.targets or not self._targets.isdisjoint(assessment.targets)

    def _demands_of(self, assessment: Assessment[Any], board: Board) -> list[Demand]:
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
            if all(demand.model.signature != own.signature for own in board.models.values()):
                missing = uncached(self._cache(demand.model), demand.inputs)
                if self._not_inherited(demand.model, missing):
                    return True
        return False

    def _not_inherited(self, model: ResolvedModel, inputs: list[Input]) -> list[Input]:
        """The inputs for which no earlier release has left a value to take over."""
        for earlier in model.predecessors:
            inputs = uncached(inheritable(model, self._cache(earlier)), inputs)
        return inputs

    def _stamped(self, board: Board, assessments: list[Assessment[Any]]) -> BoardPlan:
        """The plan of a board that publishes `assessments`, with its stamp."""
        remarks = [*board.remarks, *(remark for each in assessments for remark in each.remarks)]
        board = board.model_copy(
            update={
                "remarks": list(dict.fromkeys(remarks)),
                "assessed": [a.key for a in assessments],
            }
        )
        planned = BoardPlan(board=board, assessments=assessments)
        earlier, partitions = [each.board for each in self._planned.values()], Partitions(board)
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
