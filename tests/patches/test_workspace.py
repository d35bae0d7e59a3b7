"""Bazel evaluates WORKSPACE on a toy source. test_wheel.py does so on the real one."""

import subprocess


def fetch(toy, bazel):
    # So short a run is mostly start-up, which Java's optimising compiler only slows.
    command = [bazel, "--batch", "--host_jvm_args=-XX:TieredStopAtLevel=1"]
    command += [f"--output_base={toy.folder}/base", "query", "--repository_cache="]
    command += ["@org_tensorflow//:LICENSE"]
    return subprocess.run(command, cwd=toy.root, env=toy.env, capture_output=True, text=True)


def test_downloads_patches_and_follows_the_series(toy, bazel):
    kernel = toy.folder / "base/external/org_tensorflow" / toy.KERNEL
    result = fetch(toy, bazel)
    assert result.returncode == 0, result.stderr
    assert kernel.read_text() == toy.SECOND

    patch = next(toy.patches.glob("gpu-*.patch"))
    patch.write_text(patch.read_text().replace("twenty", "vingt"))
    assert fetch(toy, bazel).returncode == 0
    assert "vingt" in kernel.read_text()


def test_refuses_a_wrong_archive(empty_toy, bazel):
    empty_toy.archive.write_bytes(empty_toy.archive.read_bytes() + b"\0")
    downloaded = fetch(empty_toy, bazel)
    assert downloaded.returncode != 0 and "Checksum was" in downloaded.stderr

    empty_toy.env["TF_INT64_SOURCE"] = str(empty_toy.archive)
    local = fetch(empty_toy, bazel)
    assert local.returncode != 0 and "is not the pinned TensorFlow" in local.stderr
