"""Log filters that hide Snakemake's twenty lines for each job, since a campaign has thousands."""

import logging
import re

from snakemake_interface_logger_plugins.common import LogEvent

_SMALL_RUN = 20
_FRAME = re.compile(r'\n  File ".*", line \d+, in .*')
# Those rules only declare the files that `publish` and `draw` have just written.
_DECLARED = re.compile(r"Warning: the following output files of rule \w*(files_\d+_\w+|record) ")
_ROUTINE = (
    *("Select jobs to execute", "Waiting for more resources", "Using shell"),
    *("Rules claiming more threads", "Conda environments: ignored"),
)


def is_news(record: logging.LogRecord) -> bool:
    """A log filter that keeps errors and every fifth of the progress. --verbose lifts it."""
    fields = vars(record)
    match fields.get("event"):
        case LogEvent.JOB_INFO | LogEvent.JOB_STARTED | LogEvent.JOB_FINISHED:
            return False
        case LogEvent.PROGRESS:
            done, total = fields["done"], fields["total"]
            return bool(done == total or (total > _SMALL_RUN and 5 * done % total < 5))
    return not (str(record.msg).startswith(_ROUTINE) or _DECLARED.match(str(record.msg)))


def without_stack(record: logging.LogRecord) -> bool:
    """A log filter. An error that names its cause needs no stack, and any other keeps it."""
    if isinstance(record.msg, str) and "WorkflowError" in record.msg:
        record.msg = _FRAME.sub("", record.msg)
    return True
