"""A simulated A100 that runs CUDA programs' PTX on the CPU. It imports nothing else of ours."""


class Unavailable(RuntimeError):
    """The simulator can't run on this machine. The message says what is missing."""
