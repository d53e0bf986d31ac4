"""Where things lie in a campaign, from its root down. Importing this costs nothing."""

from pathlib import Path

from detoxeval.core.errors import DetoxevalError

PACKAGE = Path(__file__).parent.parent
# These two travel in the package. In a checkout they are links to its top level.
WORKFLOW = (PACKAGE / "workflow").resolve()
EXAMPLE = (PACKAGE / "example").resolve()

CONFIG = Path("config/config.yaml")
LOCK = Path("config/models.lock")
RESULTS = Path("results")
RETIRED = Path("retired")
FROZEN = Path("frozen")
ANNOTATION = Path("annotation")
TRAINED = Path("trained")
KEPT = Path("kept")

# Only we write there, so a run may delete what it finds. So may a user, between runs.
SCRATCH = Path(".detoxeval")
RUNNING = SCRATCH / "running"
PLAN = SCRATCH / "plan.json"
SNAPSHOTS = SCRATCH / "snapshots"
DIGESTS = SCRATCH / "digests.json"
VERIFIED = SCRATCH / "verified"
SHOWN = SCRATCH / "shown"
RECORD_COPIES = SCRATCH / "records"
COMMAND_OUTPUTS = SCRATCH / "outputs"
RUNS = SCRATCH / "runs"
LOGS = SCRATCH / "logs"
TRAINING = SCRATCH / "training"

RUN_RECORD = "run.json"
SEGMENTS = "segments.parquet"
FINDINGS = "findings.csv"
DRAWING_RECORD = "made.json"
JOURNAL = ".publishing.json"

# The paths that jobs pass to each other, in the syntax of both Snakemake and `str.format`.
BEGUN = f"{RUNS}/{{run}}/begun"
GENERATED = f"{RUNS}/{{run}}/generated"
CONCLUDED = f"{RUNS}/{{run}}/concluded"
FETCHED = f"{RUNS}/{{run}}/fetched/{{model}}.json"
IMPORTS = f"{RUNS}/{{run}}/imports"
ORDER = f"{RUNS}/{{run}}/orders/{{model}}.{{shard}}.parquet"
INFERRED = f"{RUNS}/{{run}}/inferred/{{model}}.{{shard}}.json"
ASKED = f"{RUNS}/{{run}}/asked/{{model}}.{{shard}}.json"
MEASURED = f"{RUNS}/{{run}}/measured/{{prefix}}{{measure}}"
PARTITION = f"{RESULTS}/{{prefix}}scores/{{team}}/{{lang}}/{{metric}}.parquet"
PUBLISHED = f"{RUNS}/{{run}}/published/{{prefix}}done"
DRAWN = f"{RUNS}/{{run}}/drawn/{{prefix}}{{drawing}}"
RECORD = f"{RESULTS}/{{prefix}}{RUN_RECORD}"


def log(name: str) -> str:
    return f"{LOGS}/{name}.log"


def config_path(directory: Path) -> Path:
    """The config of the campaign in `directory`, which must be one."""
    if not (directory / CONFIG).is_file():
        raise DetoxevalError(
            f"{directory.absolute()} is not a campaign: it has no {CONFIG}. "
            "Name one with -d, or create one with `detoxeval init DIR`."
        )
    return directory / CONFIG
