rule begin:
    """Everything that is stale hangs from this job."""
    output:
        layout.BEGUN,
    log:
        layout.log("begin.{run}"),
    localrule: True
    run:
        campaign.mark(output[0], log[0])


rule fetch:
    """Download a model at its locked revision, where there is a network."""
    input:
        layout.BEGUN,
    output:
        layout.FETCHED,
    log:
        layout.log("fetch.{run}.{model}"),
    localrule: True
    run:
        campaign.fetch(wildcards, output[0], log[0])


rule infer:
    """Run one model on inputs that the cache lacks.

    The cache is no declared output, because Snakemake deletes those before a job starts.
    """
    input:
        layout.FETCHED,
    output:
        layout.INFERRED,
    log:
        layout.log("infer.{run}.{model}.{shard}"),
    conda:
        campaign.inference.conda_file
    threads: campaign.site.threads
    resources:
        **campaign.site.resources,
        mem_mb=campaign.inference.memory_mb,
        runtime=campaign.inference.runtime,
    params:
        python=campaign.inference.python,
        order=layout.ORDER,
    shell:
        "{params.python} -m detoxeval.campaign.inference_job "
        "{params.order:q} {input:q} {output:q} {log:q}"


rule ask:
    """Call an API or a program, from where there is a network."""
    input:
        layout.FETCHED,
    output:
        layout.ASKED,
    log:
        layout.log("ask.{run}.{model}.{shard}"),
    localrule: True
    # All the cores, so that one such job runs at a time and `concurrency` bounds the calls.
    threads: campaign.snakemake.cores
    params:
        order=layout.ORDER,
    run:
        shell(
            "{sys.executable:q} -m detoxeval.campaign.inference_job "
            "{params.order:q} {input:q} {output:q} {log:q}"
        )


checkpoint generate:
    """Wait for the baselines to write. What is to be scored is planned after that."""
    input:
        campaign.generate_inputs,
    output:
        layout.GENERATED,
    log:
        layout.log("generate.{run}"),
    localrule: True
    run:
        campaign.mark(output[0], log[0])
