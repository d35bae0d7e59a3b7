# @org_tensorflow is the pinned TensorFlow source with patches/series applied.
# `./build.sh tensorflow` fetches it here, and builds the wheel in a copy of it: see docs/build.md.
workspace(name = "tf_int64")

load("//third_party/tensorflow:repository.bzl", "patched_tensorflow")

patched_tensorflow(
    name = "org_tensorflow",
    pin = "//third_party/tensorflow:source.json",
    series = "//patches:series",
)
