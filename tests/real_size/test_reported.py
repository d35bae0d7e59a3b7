"""The calls in these modules are right with the package, and fail without it."""

import ast
import contextlib
import subprocess
import sys
import tempfile

import pytest

from children import COMMAND, TESTS, host_environment
from tf_int64_sim import launcher

MODULES = "reported", "below_the_limit", "hidden_sizes"
NAMES = [
    f"{module}.{x.name}"
    for module in MODULES
    for x in ast.parse((TESTS / f"{module}.py").read_text()).body
    if isinstance(x, ast.FunctionDef) and not x.name.startswith("_")
]
SLOW = {
    "reported.broadcast_add",
    "reported.broadcast_multiply",
    "reported.softmax",
    "reported.reduce_max",
    "reported.bias_gradient_of_a_volume",
    "reported.to_dense",
    "reported.uniform_initializer",
    "reported.gradient_of_a_mean",
    "reported.categorical",
    "reported.boolean_mask",
    "reported.mean_squared_error",
    "reported.sparse_cross_entropy",
    "reported.convolution_and_pooling_of_one_volume",
    "reported.sparse_times_dense",
    "below_the_limit.einsum_that_reverses_its_input",
    "below_the_limit.einsum_that_reverses_its_result",
    "below_the_limit.cross_entropy_of_one_class",
    "below_the_limit.top_k_of_one_class",
    "below_the_limit.categorical_of_one_class",
    "below_the_limit.histogram_of_many_bins",
    "hidden_sizes.depthwise_convolution_of_few_channels",
    "hidden_sizes.scalar_scattered_to_many_places",
}
# The simulator can't run Eigen's product kernel.
NEEDS_GPU = {"hidden_sizes.integer_convolution_of_many_pixels"}
# Stock 2.22 gets these right. They are tested because the package takes them over all the same.
RIGHT_ON_STOCK = {
    "reported.uniform_initializer",
    "hidden_sizes.split_in_many_int8_sizes",
    "hidden_sizes.block_lstm_of_no_steps",
    # Stock leaves the padding unwritten, which shows only if that memory has been used before.
    "hidden_sizes.padded_suppression_of_no_boxes",
}


class Child:
    """Runs one call after another, and starts again after a failure."""

    def __init__(self, stock):
        self.stock, self.process, self.resources = stock, None, contextlib.ExitStack()

    def start(self):
        simulator = [COMMAND, "sim", "--"] if launcher.is_active() else []
        environment = host_environment() | {"TF_INT64_DISABLE": str(int(self.stock))}
        environment["TF_GPU_ALLOCATOR"] = "cuda_malloc"
        self.log = self.resources.enter_context(tempfile.TemporaryFile("a+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = self.resources.enter_context(
            subprocess.Popen(
                [*simulator, sys.executable, TESTS / "large_calls.py"],
                env=environment,
                bufsize=0,
                **pipes,
            )
        )

    def failure(self, name):
        """The end of the log, if the call failed."""
        if name in NEEDS_GPU and launcher.is_active():
            pytest.skip("it needs a GPU")
        if not self.process:
            self.start()
        self.process.stdin.write(f"{name}\n".encode())
        has_started = self.process.stdout.readline() == b"starting\n"
        if self.process.stdout.readline() == b"right\n":
            return None
        status, self.process = self.process.wait(), None
        self.log.seek(0)
        failure = f"status {status}: {self.log.read()[-3000:]}"
        assert has_started, failure
        return failure


@pytest.fixture(scope="module")
def child(request):
    made = Child(stock=request.param)
    with made.resources:
        yield made


@pytest.mark.parametrize("child", [False], ids=["ours"], indirect=True)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] * (name in SLOW)) for name in NAMES]
)
def test_right(name, child):
    failure = child.failure(name)
    assert not failure, failure


@pytest.mark.long
@pytest.mark.parametrize("child", [True], ids=["stock"], indirect=True)
@pytest.mark.parametrize("name", [name for name in NAMES if name not in RIGHT_ON_STOCK])
def test_stock_fails(name, child):
    failure = child.failure(name)
    print(failure)
    assert failure and "status -9" not in failure  # That would be the host's lack of memory.
