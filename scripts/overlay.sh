# ./build.sh overlay: the whole proof of the patch series, or the sample of it that CI runs.

overlay() {
  local sample=() kernel_tests=(tests/overlay) series_tests=(tests/series)
  if [[ ${1:-} == --sample ]]; then
    sample=(--sample)
    kernel_tests=(tests/overlay/test_package.py)
    series_tests+=(-m sample)
    shift
  fi
  set_up_for_patches
  cd "$root"
  run_module python tools check
  run_module python tools audit
  run_module python overlay build "${sample[@]}" --out "$build/liboverlay.so"
  rm -rf "$build/dist"
  wheel_for_patches "$build/dist" "$build/liboverlay.so"
  pip_install --no-deps --force-reinstall "$build"/dist/*.whl

  # The tests in tests/overlay run in TensorFlow's own process, and those in tests/series start one.
  local pytest=(python -B -m pytest -p no:cacheprovider -o pythonpath=". tests/overlay tests/series" --noconftest)
  local on_device=(env TF_CPP_MIN_LOG_LEVEL=2 TF_ENABLE_ONEDNN_OPTS=0)
  nvidia-smi >/dev/null 2>&1 || on_device+=(tf-int64 sim --memory 4 --poison --)
  if (($#)); then
    "${on_device[@]}" "${pytest[@]}" "$@"
    return
  fi
  "${on_device[@]}" "${pytest[@]}" -q "${kernel_tests[@]}"
  if ((!${#sample[@]})); then
    TF_GPU_MAX_32BIT_COUNT=100 "${on_device[@]}" "${pytest[@]}" -q tests/overlay \
      --ignore tests/overlay/test_package.py
  fi
  "${pytest[@]}" -v -rs "${series_tests[@]}"
}
