"""What the commands, the platforms and the Python API do in the calling process."""
