"""Snakemake's own command line, which starts and ends sooner this way."""

from detoxeval.core.process import collect_garbage_less

collect_garbage_less()

from snakemake.cli import main  # noqa: E402

main()
