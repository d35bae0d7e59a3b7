"""The file of results: a line of JSON for the setting, for each part's items, and for each item."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

#: The parts, the most valuable first, and their time limits.
SECONDS = {
    "code": 90,
    "large": 200,
    "speed": 180,
    "libraries": 280,
    "tensors": 40,
    "sanitizer": 120,
    "jax": 60,
    "tiles": 90,
}

#: "noted" is a finding that is neither right nor wrong, such as a speed.
Status = Literal["right", "wrong", "crashed", "skipped", "noted"]
FAILURES = "wrong", "crashed"


class Unusable(ValueError):
    """A file or an option that the command can't work with."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    detail: str = ""
    #: The quartiles and the median of a timing.
    ratio: tuple[float, float, float] | None = None

    @staticmethod
    def of(fault: str | None) -> "Outcome":
        return Outcome("wrong", fault) if fault else Outcome("right")


@dataclass(frozen=True)
class Setting:
    card: str
    driver: str
    #: Of the sources that the bundle was packed from.
    digest: str
    is_simulated: bool
    is_small: bool

    def __str__(self) -> str:
        sizes = ", at small sizes only" * self.is_small
        return f"{self.card}, driver {self.driver}, sources {self.digest}{sizes}"


@dataclass
class Results:
    setting: Setting | None = None
    #: By part and item. None for an item that has not run.
    parts: dict[str, dict[str, Outcome | None]] = field(default_factory=dict)

    def read(self, path: Path) -> None:
        """Adds a file's results. A later one replaces an earlier one of the same item."""
        with path.open(errors="replace") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        self.take(json.loads(line), path)
                except Unusable:
                    raise
                except (ValueError, KeyError, TypeError):
                    raise Unusable(f"line {number} of {path} is not a result") from None

    def take(self, row: dict[str, Any], path: Path) -> None:
        if "setting" in row:
            setting = Setting(**row["setting"])
            if self.setting not in (None, setting):
                raise Unusable(f"{path} would mix {self.setting} with {setting}; name another file")
            self.setting = setting
        elif "items" in row:
            self.parts[row["part"]] = dict.fromkeys(row["items"]) | self.parts.get(row["part"], {})
        else:
            self.parts[row["part"]][row["item"]] = Outcome(**row["outcome"])

    def append(self, path: Path, **row: Any) -> None:
        line = json.dumps(row, default=dataclasses.asdict)
        self.take(json.loads(line), path)
        with path.open("a") as file:
            print(line, file=file)
