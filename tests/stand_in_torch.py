"""The part of PyTorch that `tf_int64.ops` uses, with its refusals, over TensorFlow's GPU memory.

PyTorch's CUDA build can't run on the simulator.
"""

import contextlib
import dataclasses
import types

import tensorflow as tf

from tf_int64_verify.device import copy

strided = "strided"


@dataclasses.dataclass
class Tensor:
    #: What the memory holds. A view transposes, conjugates or negates that.
    stored: tf.Tensor
    transposed: bool = False
    conjugated: bool = False
    negated: bool = False
    requires_grad: bool = False
    device: int = 0
    layout: str = strided
    is_quantized: bool = False
    is_nested: bool = False
    is_cuda: bool = True
    #: Shared with its detached forms, as the memory is.
    writes: list = dataclasses.field(default_factory=list)

    def numpy(self):
        values = tf.identity(self.stored).numpy()  # A tensor keeps the first copy that it gives.
        values = values.T if self.transposed else values
        values = values.conj() if self.conjugated else values
        return -values if self.negated else values

    @property
    def shape(self):
        return self.numpy().shape

    def is_contiguous(self):
        return not self.transposed

    def is_conj(self):
        return self.conjugated

    def is_neg(self):
        return self.negated

    def is_inference(self):
        return False

    def detach(self):
        return dataclasses.replace(self, requires_grad=False)

    def _copied_if(self, condition):
        if not condition:
            return self
        with tf.device("/GPU:0"):
            stored = tf.identity(self.numpy())
        return Tensor(stored, requires_grad=self.requires_grad, device=self.device)

    def contiguous(self):
        return self._copied_if(self.transposed)

    def resolve_conj(self):
        return self._copied_if(self.conjugated)

    def resolve_neg(self):
        return self._copied_if(self.negated)

    def new_empty(self, shape):
        with tf.device("/GPU:0"):
            return Tensor(tf.fill(shape, tf.zeros([], self.stored.dtype)), device=self.device)

    def copy_(self, source):
        inverse = dataclasses.replace(self, stored=source.stored)  # Each view undoes itself.
        copy(inverse._copied_if(True).stored, self.stored)
        self.writes.append(source)

    def __dlpack__(self):
        if self.requires_grad or self.conjugated or self.device != cuda.current:
            raise BufferError("PyTorch does not export this tensor")
        assert not self.transposed, "its capsule would have strides"
        return tf.experimental.dlpack.to_dlpack(self.stored)


@contextlib.contextmanager
def _on_device(index):
    before, cuda.current = cuda.current, index
    try:
        yield
    finally:
        cuda.current = before


cuda = types.SimpleNamespace(current=0, device=_on_device)
autograd = types.SimpleNamespace(
    graph=types.SimpleNamespace(increment_version=lambda tensor: tensor.writes.append(None))
)
