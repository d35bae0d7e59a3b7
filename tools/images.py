"""`./build.sh image`: builds a target of the Dockerfile with docker or buildah."""

import shutil

from . import ROOT, ToolError, host

TARGETS = "current", "patched", "source"


def _engine() -> str:
    if host.succeeds("docker", "info"):
        return "docker"
    if shutil.which("buildah"):
        return "buildah"
    raise ToolError(
        "an image needs a running Docker engine, or buildah (Debian: apt install buildah)"
    )


def build(target: str, base: str | None, tag: str | None, test: bool, options: list[str]) -> None:
    stage = f"test-{target}" if test else target
    if base:
        options = ["--build-arg", f"BASE={base}", *options]
    host.run(
        _engine(), "build", "--target", stage, "--tag", tag or f"tf-int64:{stage}", *options, ROOT
    )
