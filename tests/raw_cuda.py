"""CUDA's C interfaces through ctypes, for scripts that test the simulator without TensorFlow."""

import ctypes
import sys

import numpy as np

cuda = ctypes.CDLL("libcuda.so.1")
cudnn = ctypes.CDLL("libcudnn.so.9")
cublas = ctypes.CDLL("libcublas.so.12")
Size = ctypes.c_uint64

KERNEL = """
.version 8.0
.target sm_80
.address_size 64
{functions}
.visible .entry {name}(.param .u64 argument) {bounds} {{
  .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>; .reg .f32 %f<4>; .reg .b64 %rd<8>;
  .shared .align 4 .b8 tile[256];
  ld.param.u64 %rd0, [argument];
  {body}
  ret;
}}
"""


def make(create, *arguments):
    handle = ctypes.c_void_p()
    assert create(ctypes.byref(handle), *arguments) == 0
    return handle


def use_device(index):
    assert cuda.cuInit(0) == 0
    cuda.cuCtxSetCurrent(make(cuda.cuDevicePrimaryCtxRetain, index))


def allocate(size):
    return make(cuda.cuMemAlloc_v2, Size(size))


def read(pointer, count, dtype=np.uint32):
    values = np.empty(count, dtype)
    assert cuda.cuMemcpyDtoH_v2(Size(values.ctypes.data), pointer, Size(values.nbytes)) == 0
    return values.tolist()


def kernel(body="", name="test", bounds="", functions=""):
    text = KERNEL.format(name=name, body=body, bounds=bounds, functions=functions)
    module = make(cuda.cuModuleLoadData, text.encode())
    return make(cuda.cuModuleGetFunction, module, name.encode())


def launch(function, pointer=None, grid=(1, 1, 1), block=(1, 1, 1), shared=0, stream=None):
    pointer = pointer or allocate(1024)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
    return cuda.cuLaunchKernel(function, *grid, *block, shared, stream, arguments, None)


def ints(values, kind=ctypes.c_int):
    return (kind * len(values))(*values)


def dense(dims):
    return [int(np.prod(dims[i + 1 :])) for i in range(len(dims))]


ONE, ZERO = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))


def describe(*dims):
    """A float32 descriptor of cuDNN's legacy API, and the status of setting it."""
    made = make(cudnn.cudnnCreateTensorDescriptor)
    return made, cudnn.cudnnSetTensorNdDescriptor(made, 0, len(dims), ints(dims), ints(dense(dims)))


def placed(*dims):
    return describe(*dims)[0], allocate(4 * int(np.prod(dims)))


def pool(mode, batch, window=1, out_batch=None):
    pooling = make(cudnn.cudnnCreatePoolingDescriptor)
    sides = ints([window] * 2), ints([0, 0]), ints([1, 1])
    x, y = placed(batch, 1, 1, 1), placed(out_batch or batch, 1, 1, 1)
    return cudnn.cudnnSetPoolingNdDescriptor(
        pooling, mode, 0, 2, *sides
    ) or cudnn.cudnnPoolingForward(make(cudnn.cudnnCreate), pooling, ONE, *x, ZERO, *y)


def batch_norm(batch, training, channels=1, epsilon=1e-3):
    x, (layout, vector) = placed(batch, 1, 1, 1), placed(1, channels, 1, 1)
    start, epsilon = (make(cudnn.cudnnCreate), 1), ctypes.c_double(epsilon)
    if not training:
        return cudnn.cudnnBatchNormalizationForwardInference(
            *start, ONE, ZERO, *x, *x, layout, *[vector] * 4, epsilon
        )
    return cudnn.cudnnBatchNormalizationForwardTrainingEx(
        *start, 0, ONE, ZERO, *x, None, None, *x, layout, vector, vector, ctypes.c_double(1),
        None, None, epsilon, None, None, None, None, Size(0), None, Size(0),
    )  # fmt: skip


def backend(kind, attributes):
    """A finalized descriptor of cuDNN's graph API. Raises OSError with cuDNN's status."""
    made = ctypes.c_void_p()
    cudnn.cudnnBackendCreateDescriptor(kind, ctypes.byref(made))
    for name, (code, values) in attributes.items():
        element = {3: ctypes.c_int64, 6: ctypes.c_void_p, 15: ctypes.c_void_p}.get(
            code, ctypes.c_int
        )
        cudnn.cudnnBackendSetAttribute(made, name, code, Size(len(values)), ints(values, element))
    if status := cudnn.cudnnBackendFinalize(made):
        raise OSError(status, "cudnnBackendFinalize")
    return made


def convolve(x, f, y, *, run=True, offset=0, workspace=2**24, stride=1):
    """A float32 NCHW convolution. The numbers are the enumerators of cudnn_graph.h."""
    data_type, integer, pointer, mode, descriptor = 1, 3, 6, 7, 15

    def tensor(uid, dims):
        layout = {902: (integer, dims), 903: (integer, dense(dims)), 901: (data_type, [0])}
        return descriptor, [backend(17, {**layout, 906: (integer, [uid]), 900: (integer, [16])})]

    try:
        steps = {102: [1, 1], 103: [stride] * 2, 104: [0, 0], 105: [0, 0]}
        settings = backend(1, {101: (mode, [1])} | {k: (integer, v) for k, v in steps.items()})
        parts = {704: tensor(1, x), 703: tensor(2, f), 705: tensor(3, y)}
        operation = backend(10, {**parts, 702: (descriptor, [settings])})
        graph = backend(15, {801: (descriptor, [operation])})
        engine = backend(2, {1300: (descriptor, [graph]), 1301: (integer, [0])})
        plan = backend(5, {401: (descriptor, [backend(3, {300: (descriptor, [engine])})])})
    except OSError as refusal:
        return refusal.errno
    if not run:
        return 0
    data = [allocate(4 * int(np.prod(dims)) + 16).value + offset for dims in (x, f, y)]
    pack = {
        1000: (integer, [1, 2, 3]),
        1001: (pointer, data),
        1003: (pointer, [allocate(workspace)]),
    }
    return cudnn.cudnnBackendExecute(make(cudnn.cudnnCreate), plan, backend(16, pack))


def product(m=4, lda=4, a_bytes=64):
    a, b, c = allocate(a_bytes), allocate(64), allocate(64)
    return cublas.cublasSgemm_v2(
        make(cublas.cublasCreate_v2), 0, 0, m, 4, 4, ONE, a, lda, b, 4, ZERO, c, 4
    )


if __name__ == "__main__":
    use_device(0)
    print(eval(sys.argv[1]))
