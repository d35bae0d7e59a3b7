"""`python -m evidence.worker FOLDER PART ITEM...`: runs items, and prints each one's outcome.

An error ends it, because the card's context may be unusable afterwards.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

from .bundle import Bundle
from .loading import Missing
from .parts import Parts
from .results import Outcome


def main(bundle: Bundle, part: str, names: list[str]) -> None:
    outcomes = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    items = {item.name: item for item in Parts(bundle).of(part)}
    # The loader then takes this for the library of the same name that `tf_int64.ops` asks for.
    ctypes.CDLL(str(bundle.library(items[names[0]].build)))
    for name in names:
        try:
            outcome = items[name].run()
        except Missing as lack:
            outcome = Outcome("skipped", str(lack))
        except MemoryError:
            outcome = Outcome("skipped", "it does not fit the card")
        print(json.dumps(vars(outcome)), file=outcomes, flush=True)
        if outcome.detail.startswith("failed"):
            return


if __name__ == "__main__":
    main(Bundle(Path(sys.argv[1])), sys.argv[2], sys.argv[3:])
