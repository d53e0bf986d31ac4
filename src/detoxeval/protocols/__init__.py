"""Pure formulas from model values to scores. One frozen protocol for each edition."""
