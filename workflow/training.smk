# What `detoxeval train` runs.
import sys

from detoxeval.snakemake_adapter.process import check_config_files
from detoxeval.snakemake_adapter.training import Training

check_config_files(workflow)


configfile: "config/config.yaml"


training = Training(workflow, config)


onstart:
    training.start()


onsuccess:
    training.finish()


wildcard_constraints:
    stamp="[0-9a-f]+",


rule all:
    input:
        training.pending,
    localrule: True


rule prepare:
    """Read and split the labelled table, and download the model to start from."""
    output:
        training.order,
    localrule: True
    run:
        training.prepare(wildcards.stamp, output[0])


rule fit:
    """Train. The checkpoint is no declared output, so that the next attempt resumes from it."""
    input:
        training.order,
    output:
        directory(training.model),
    threads: training.site.threads
    resources:
        **training.site.resources,
        mem_mb=training.memory_mb,
        runtime=training.runtime,
    params:
        python=lambda _: sys.executable,
    shell:
        "{params.python:q} -m detoxeval.training.job {input:q} {output:q}"


rule deliver:
    """Put the model under its name in trained/."""
    input:
        training.model,
    output:
        training.delivered,
    localrule: True
    run:
        training.deliver(wildcards.stamp, output[0])
