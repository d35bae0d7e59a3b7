# Targets: current (the default), patched and source. `./build.sh image` builds them, and
# docs/image.md describes them.

# Debian 12, or an image built on it: TensorFlow 2.14.1 needs its Python 3.11.
ARG BASE=debian:12-slim
# The source target takes its CUDA toolkit from this image.
ARG CUDA_TOOLKIT=nvidia/cuda:11.8.0-devel-ubuntu22.04

FROM ${BASE} AS python
RUN apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates python3 python3-venv && \
    rm -rf /var/lib/apt/lists/*


FROM python AS current-wheel
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev
COPY . /src
RUN /src/build.sh wheel --tensorflow 2.22 --out /wheels

FROM python AS clang
RUN apt-get update && apt-get install -y --no-install-recommends \
    clang-16 g++ git patch python3-dev xz-utils
COPY . /src

FROM clang AS patched-wheels
RUN /src/build.sh tensorflow --assemble --out /wheels

FROM ${CUDA_TOOLKIT} AS cuda-toolkit

FROM clang AS source-wheels
COPY --from=cuda-toolkit /usr/local/cuda-11.8 /usr/local/cuda-11.8
RUN apt-get install -y --no-install-recommends \
    libstdc++-11-dev lld-16 npm patchelf rsync unzip && \
    npm install --global @bazel/bazelisk && \
    python3 -m venv /opt/cudnn && /opt/cudnn/bin/pip install --no-deps nvidia-cudnn-cu11==8.7.0.84
# Clang 16 can't compile CUDA 11 code with libstdc++ 12.
RUN echo --gcc-install-dir=/usr/lib/gcc/x86_64-linux-gnu/11 >/usr/lib/llvm-16/bin/clang.cfg
RUN /src/build.sh tensorflow --out /wheels \
    --cudnn /opt/cudnn/lib/python3.11/site-packages/nvidia/cudnn && \
    python3 -m venv /opt/patched && \
    /opt/patched/bin/pip install --no-deps /wheels/tensorflow-*.whl
# Built beside that TensorFlow, our wheel has the hook for it.
RUN /opt/patched/bin/pip wheel --no-deps --wheel-dir /wheels /src


FROM python AS runtime
RUN python3 -m venv /opt/venv && useradd --create-home --uid 1000 tensorflow && \
    ln -s /opt/venv/lib/python3.11/site-packages/nvidia/cuda_nvcc /usr/local/cuda
# TensorFlow compiles some kernels as it runs, with the ptxas and libdevice under /usr/local/cuda.
ENV PATH=/opt/venv/bin:$PATH:/usr/local/cuda/bin \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /home/tensorflow
COPY tools/image/verify-node /usr/local/bin/
CMD ["verify-node"]

FROM runtime AS current
RUN --mount=type=bind,from=current-wheel,source=/wheels,target=/wheels \
    pip install --no-cache-dir "$(echo /wheels/*.whl)[cuda]"
# As under `tf-int64 run`, the import of TensorFlow brings in the package.
ENV _TF_INT64_RUN=1
USER tensorflow

FROM runtime AS patched
RUN --mount=type=bind,from=patched-wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir /wheels/*.whl && pip install --no-cache-dir "tensorflow[and-cuda]"
USER tensorflow

FROM runtime AS source
RUN --mount=type=bind,from=source-wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir /wheels/*.whl && pip install --no-cache-dir "tensorflow[and-cuda]"
USER tensorflow


# Each checks its image, then adds the simulator and runs a case and a plain program above
# 2^31 elements on it.
FROM current AS test-current
USER root
RUN --mount=type=bind,source=tools/image,target=/checks /checks/test-image

FROM patched AS test-patched
USER root
RUN --mount=type=bind,source=tools/image,target=/checks /checks/test-image

FROM source AS test-source
USER root
RUN --mount=type=bind,source=tools/image,target=/checks /checks/test-image


FROM current
