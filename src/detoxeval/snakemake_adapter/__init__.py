"""What the Snakefiles call. It is the only package that imports Snakemake."""
