"""A campaign from its files to its published results. Nothing here imports Snakemake."""
