"""Installs programs from conda-forge into a folder, once. It needs no conda or micromamba.

conda_package.py FOLDER SPECIFICATION...
"""

import asyncio
import fcntl
import sys
from pathlib import Path

import rattler


async def _install(folder: Path, specifications: list[str]) -> None:
    host = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], specifications, virtual_packages=host)
    await rattler.install(packages, folder, show_progress=False)


def main(folder: Path, specifications: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "installed").open("a") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        if not (folder / "installed").read_text():
            names = ", ".join(specifications)
            print(f"Installing {names} from conda-forge in {folder}.", file=sys.stderr)
            asyncio.run(_install(folder, specifications))
            record.write(names)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
