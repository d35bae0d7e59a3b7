"""Examines the installation, and reports."""

import importlib.metadata
import json
import os
import platform
import subprocess
import sys
from collections import Counter
from typing import Any

from tf_int64_sim import launcher
from tf_int64_sim.allowance import GIB

from .. import _display, _driver, _host, _overlay, _release, _settings
from . import kernel_images

_NO_DEVICE = 100


def _version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


class _Examination:
    def __init__(self) -> None:
        self.facts: dict[str, str] = {}
        #: Each with its fix.
        self.problems: list[tuple[str, str]] = []

    def problem(self, fault: str, fix: str) -> bool:
        self.problems.append((fault, fix))
        return False

    def settings(self) -> bool:
        """Like the others: whether nothing there keeps the package from being active."""
        allows = True
        for read in _settings.READERS:
            try:
                read()
            except ValueError as error:
                allows = self.problem(str(error), "Correct it, or unset it")
        if allows and _settings.is_disabled():
            return self.problem("TF_INT64_DISABLE switches the package off", "Unset it")
        if allows and (elements := _settings.split_at()):
            self.problem(
                f"TF_INT64_SPLIT_AT cuts or refuses every op above {elements:,} elements",
                "Unset it, unless this is a test",
            )
        return allows

    def tensorflow(self) -> bool:
        installed = _release.installed()
        self.facts["Python"] = f"{platform.python_version()} ({sys.executable})"
        self.facts["tf_int64"] = _version("tf-int64") or "not installed"
        self.facts["TensorFlow"] = installed or "not installed"
        for title, name in ("Keras", "keras"), ("tf-keras", "tf-keras"):
            if version := _version(name):
                self.facts[title] = version
        with_cuda = _release.REQUIREMENT.replace("tensorflow", "tensorflow[and-cuda]")
        install = f'pip install "{with_cuda}"'
        for other in filter(_version, ["tensorflow-cpu", "tf-nightly"]):
            fix = f"Run `pip uninstall {other} tensorflow`, and then `{install}`"
            return self.problem(f"{other} is installed, and takes the stock wheel's place", fix)
        if installed is None:
            return self.problem("TensorFlow is not installed", f"Run `{install}`")
        mismatch = _release.mismatch(installed)
        return self.problem(*mismatch) if mismatch else True

    def gpus(self) -> bool:
        driver = _driver.find()
        self.facts["Driver"] = "for CUDA {}.{}".format(*driver.cuda) if driver else "none"
        self.facts["GPU"] = "none"
        if driver is None:
            return self.problem(
                "There is no NVIDIA driver (libcuda.so.1)",
                "Install one, or start the container with `--gpus all`. Without a GPU, "
                "`tf-int64 check` and `tf-int64 sim` still work",
            )
        if launcher.is_active():
            self.facts["Driver"] += ", simulated"
        if not driver.cards:
            hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
            if hidden is not None and driver.status in (0, _NO_DEVICE):
                fault = f"CUDA_VISIBLE_DEVICES={hidden!r} leaves no GPU"
                return self.problem(fault, "Unset it, or name a card that `nvidia-smi -L` lists")
            return self.problem(
                f"The driver finds no GPU (CUDA error {driver.status})",
                "Check `nvidia-smi`; after an update of the driver, reboot",
            )
        self.facts["GPU"] = "; ".join(
            f"{count} x {card.name}, {card.memory / GIB:.0f} GiB, "
            f"compute capability {card.capability[0]}.{card.capability[1]}"
            for card, count in Counter(driver.cards).items()
        )
        is_oldest = _release.minor_of(_release.installed() or "") == "2.14"
        needed, release = (11, 450) if is_oldest else (12, 525)
        if driver.cuda[0] < needed:
            fault = f"The driver is too old for CUDA {needed}"
            return self.problem(fault, f"Install NVIDIA's driver {release} or later")
        if _overlay.chosen() and not _overlay.serves_every_card():
            needs = "compute capability {}.{}".format(*_overlay.OLDEST_CARD)
            self.facts["Overlay"] = f"left out: it needs {needs} on every card of this machine"
        return all(map(self.kernel_image, driver.cards))

    def kernel_image(self, card: _driver.Card) -> bool:
        for part, targets in kernel_images.installed().items():
            if not any(kernel_images.serves(target, card.capability) for target in targets):
                major, minor = card.capability
                return self.problem(
                    f"{part} has no kernel image for the {card.name} (compute capability "
                    f"{major}.{minor}): it is compiled for {', '.join(targets)}",
                    "Hide that card with CUDA_VISIBLE_DEVICES, or install a build for it",
                )
        return True

    def activation(self) -> bool:
        environment = os.environ | {"TF_INT64_DISABLE": "1", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        command = _host.module_command(f"{__package__}.probe")
        child = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace"
        )
        reinstall = "Install the package into a fresh environment, with its `cuda` extra"
        wait_or_reinstall = f"If another job fills the card, wait. If not: {reinstall.lower()}"
        reports = [line for line in child.stdout.splitlines() if line.startswith("{")]
        found: dict[str, Any] = json.loads(reports[-1]) if reports else {}
        if child.returncode:
            death = _host.describe_death(child.returncode, child.stderr)
            running = found.get("running", "TensorFlow")
            return self.problem(f"{running} ended in {death}", wait_or_reinstall)
        if found["error"]:
            fault, has_cure, cure = found["error"].rstrip(".").partition(". Run ")
            return self.problem(fault, f"Run {cure}" if has_cure else reinstall)
        if not found["is_built_with_cuda"]:
            return self.problem("This TensorFlow was built without CUDA", reinstall)
        if not found["gpus"]:
            return self.problem(
                "TensorFlow sees no GPU, so it can't load CUDA's libraries",
                "Install the package with its `cuda` extra, and take any other CUDA out of "
                "LD_LIBRARY_PATH",
            )
        if found["fault"]:
            return self.problem(found["fault"].rstrip("."), wait_or_reinstall)
        self.facts["Active"] = f"yes, through the {found['route']}"
        self.facts["Tested"] = "an op and a convolution ran right as large ones, on each GPU"
        return True


def run() -> int:
    """Succeeds if there is no problem."""
    found = _Examination()
    if not (all([found.tensorflow(), found.gpus(), found.settings()]) and found.activation()):
        found.facts["Active"] = "no"
    print(_display.table(found.facts.items()))
    for fault, fix in found.problems:
        print(f"\nProblem: {fault}.\nFix: {fix}.")
    if not found.problems:
        print("\nNo problem found.")
    return int(bool(found.problems))
