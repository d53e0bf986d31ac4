"""A language model's verdicts in place of the automatic toxicity and content scores."""
