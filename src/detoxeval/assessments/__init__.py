"""The ways of judging a board. Each is one module or folder, and one line in `registry.py`."""
