report: "../report/workflow.rst"


rule publish:
    """Gather one board's partitions, and write what each assessment makes of them."""
    input:
        campaign.publish_inputs,
    output:
        layout.PUBLISHED,
    log:
        layout.log("{prefix}publish.{run}"),
    localrule: True
    run:
        campaign.publish(wildcards, output[0], log[0])


rule draw:
    """Compile one board's tables, or draw its figures."""
    input:
        campaign.draw_inputs,
    output:
        layout.DRAWN,
    log:
        layout.log("{prefix}draw.{run}.{drawing}"),
    localrule: True
    run:
        campaign.draw(wildcards, output[0], log[0])


# The published files are outputs of rules that have no body, and wait for the two above. So each
# file is a target, and Snakemake, which deletes a job's outputs before its body, leaves them alone.
rule record:
    input:
        campaign.board_inputs,
    output:
        layout.RECORD,


for name, assessment, files in campaign.file_rules():

    rule:
        name:
            name
        input:
            partial(campaign.files_inputs, assessment),
        output:
            files,


for target in TARGETS:

    rule:
        """All results, with the optional ones of this name."""
        name:
            target
        input:
            partial(campaign.all_inputs, target=target),


rule conclude:
    """Fail for a refused team or a judge without verdicts, once the other results are written."""
    input:
        campaign.record_inputs,
    output:
        layout.CONCLUDED,
    log:
        layout.log("conclude.{run}"),
    retries: 0
    localrule: True
    run:
        campaign.conclude(output[0], log[0])
