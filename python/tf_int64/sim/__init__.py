"""A simulated A100 that runs CUDA programs' PTX on the CPU. It imports nothing else of ours."""
