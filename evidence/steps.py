"""Turns the simulator's record into recordings, which hold no address of the simulator's."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tf_int64_verify.data import Pattern

from .bundle import LIBRARY, Bundle, Recording, Step

# The simulator leaves twice this around each allocation, so a pointer this near one is to it.
_MARGIN = 2**20
#: The calls of cuDNN and cuBLAS. They are made again on operands of their own.
LIBRARY_CALLS = "convolve", "pool", "lrn", "batch_norm", "rnn", "ctc", "product"


class Reader:
    def __init__(self, record: Path, bundle: Bundle) -> None:
        self._lines, self._bundle = record.open(), bundle
        self._numbers = itertools.count()
        self._live: dict[int, str] = {}
        self._sizes: dict[str, int] = {}
        self._steps: list[Step] = []
        # TensorFlow keeps constants and scratch memory from one call to the next.
        self._earlier: list[Step] = []

    def place(self, address: int) -> tuple[str, int] | None:
        for start, buffer in self._live.items():
            if -_MARGIN <= address - start <= self._sizes[buffer] + _MARGIN:
                return buffer, address - start
        return None

    def _argument(self, digits: str) -> dict[str, Any]:
        """Bytes, and the pointers among them by their position."""
        data = bytes.fromhex(digits)
        words = np.frombuffer(data, np.uint64, len(data) // 8)
        likely = np.flatnonzero((words >= min(self._live) - _MARGIN) & (words < 2**47))
        places = {8 * int(at): self.place(int(words[at])) for at in likely}
        return {"digits": digits, "pointers": [[at, *to] for at, to in places.items() if to]}

    def _step(self, kind: str, fields: dict[str, Any]) -> Step:
        step = {"kind": kind, **fields}
        step |= {side: self.place(fields[side]) for side in ("to", "from") if side in fields}
        blocks = []
        # An upload is left as it is: no case uploads a pointer, and two indices can look like one.
        if kind == "launch":
            blocks = step["arguments"] = list(map(self._argument, fields["arguments"]))
            step["library"] = Path(fields["library"]).name
        pointed = [buffer for block in blocks for _, buffer, _ in block["pointers"]]
        return step | {"buffers": [step[x][0] for x in ("to", "from") if x in step] + pointed}

    def _catch_up(self) -> None:
        for kind, fields in map(json.loads, self._lines):
            if kind == "allocate":
                buffer = self._live[fields["at"]] = str(next(self._numbers))
                self._sizes[buffer] = fields["bytes"]
            elif kind == "free":
                del self._live[fields["at"]]
            elif kind != "download" or self._is_computed(fields["from"]):
                self._steps.append(self._step(kind, fields))

    def _is_computed(self, address: int) -> bool:
        """Or else it is a constant, which the host may read back without harm."""
        place = self.place(address)
        users = (step for step in self._steps if place and place[0] in step["buffers"])
        return any(step["kind"] not in ("upload", "fill") for step in users)

    def note_pattern(self, address: int, pattern: Pattern) -> None:
        """A new tensor now holds `pattern`, whatever was done to make it."""
        self._catch_up()
        step = self._step("pattern", {"to": address, "pattern": vars(pattern)})
        self._steps = [x for x in self._steps if step["to"][0] not in x["buffers"]] + [step]

    def take(self) -> Recording:
        """The steps since the last call."""
        self._catch_up()
        steps, self._steps = self._steps, []
        used = {buffer for step in steps for buffer in step["buffers"]}
        before = [step for step in self._earlier if step["to"][0] in used]
        live = set(self._live.values())
        writes = [step for step in steps if step["kind"] in ("upload", "fill")]
        self._earlier = [step for step in self._earlier + writes if step["to"][0] in live]
        return Recording({buffer: self._sizes[buffer] for buffer in sorted(used)}, before + steps)

    def keep_images(self, recording: Recording) -> None:
        """Copies the code of the launches into the bundle. Ours is there already."""
        for step in recording.steps:
            if step["kind"] != "launch":
                continue
            image = Path(step.pop("image"))
            if step["library"] != LIBRARY:
                self._bundle.add_image(image)
                step["image"] = image.name


def drop_false_pointers(recordings: Iterable[Recording]) -> None:
    """A 32-bit number and the stale padding after it can together look like an address.

    Such a word of one of our kernels' arguments is plainly no address in some other launch.
    """
    launches: dict[str, list[Step]] = defaultdict(list)
    for step in (step for recording in recordings for step in recording.steps):
        if step["kind"] == "launch" and step["library"] == LIBRARY:
            launches[step["kernel"]] += step["arguments"]
    for blocks in launches.values():
        numbers = set()
        for block in blocks:
            data = bytes.fromhex(block["digits"])
            filled = 8 * np.flatnonzero(np.frombuffer(data, np.uint64, len(data) // 8))
            numbers |= set(filled.tolist()) - {at for at, *_ in block["pointers"]}
        for block in blocks:
            block["pointers"] = [x for x in block["pointers"] if x[0] not in numbers]
