"""The model behind the protocol `lite2`: `lite`, and a network that looks for faults in a rewrite.

docs/lite.md is the model card.
"""
