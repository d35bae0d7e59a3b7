"""The process that compiles kernels for a simulated program."""

import os
import select
import subprocess
import sys


def test_it_keeps_no_pipe_of_the_program_open(tmp_path):
    """If it starts while TensorFlow starts ptxas, TensorFlow would wait for that pipe's end."""
    reading, writing = os.pipe()
    command = sys.executable, "-m", "tf_int64_sim.ptx", tmp_path
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writing]) as translator:
        os.close(writing)
        has_ended, _, _ = select.select([reading], [], [], 30)
        assert has_ended and translator.poll() is None
    os.close(reading)
