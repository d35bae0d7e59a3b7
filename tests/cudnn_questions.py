"""Asks a cuDNN, NVIDIA's or the simulator's, which calls it takes and how much scratch they need.

    python cudnn_questions.py LIBRARY < questions.json > answers.jsonl

cuDNN checks a call on the host before it launches anything. Here it has no context to launch in,
so a call that passes those checks fails at its launch, and counts as taken.
"""

import ctypes
import json
import sys
from pathlib import Path

from evidence.cudnn import Cudnn
from evidence.operands import Refused

# `cudnnCreate` needs a card. In its place NVIDIA's library gets a handle that holds an A100's
# properties, by their index as ints: the grid's and a block's limits, the registers of a block, the
# multiprocessors, a warp, and the shared memory of a block. The others differ between releases:
# the compute capability, a multiprocessor's threads, and whether a launch can be cooperative.
A100 = dict(enumerate([2**31 - 1, 65535, 65535, 1024, 1024, 64, 65536, 108, 32, 49152, 166912]))
HANDLES = {
    8700: A100 | {19: 800, 236: 800, 21: 2048, 14: 1},
    92900: A100 | {27: 800, 16: 2048, 19: 1, 13: 65536, 14: 32, 15: 1024, 29: 108},
}
PARTS_OF_8 = "ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"


class Unmapped:
    """Operands that are far apart, and that nothing touches."""

    are_real = False
    count = 0

    def input(self, *_):
        self.count += 1
        return ctypes.c_void_p(0x1000_0000_0000 + (self.count % 32 << 40))

    output = scratch = holding = input

    def run(self, call):
        call()


def main(library):
    is_nvidias = Path(library).is_absolute()
    if is_nvidias and library.endswith(".8"):
        for part in PARTS_OF_8:
            ctypes.CDLL(str(Path(library).with_name(f"libcudnn_{part}.so.8")))
    api, handle = ctypes.CDLL(library), None
    if is_nvidias:
        fields = HANDLES[api.cudnnGetVersion()]
        memory = (ctypes.c_int * 8192)(*(fields.get(i, 0) for i in range(8192)))
        handle = ctypes.c_void_p(ctypes.addressof(memory))
    cudnn = Cudnn(api, Unmapped(), handle)
    for kind, arguments in json.load(sys.stdin):
        try:
            print(json.dumps(getattr(cudnn, kind)(**arguments)))
        except Refused as refusal:
            print(json.dumps(str(refusal)))


if __name__ == "__main__":
    main(sys.argv[1])
