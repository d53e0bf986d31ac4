"""What an assessment is, and those that are no feature's own. `campaign` lists them all."""
