# ./build.sh overlay: the whole proof of the patch series, or the sample of it that CI runs.

# The tests in tests/overlay run in TensorFlow's own process, and those in tests/series start one.
overlay_pytest=(python -B -m pytest -p no:cacheprovider -o pythonpath=". tests/overlay tests/series" --noconftest)

# Checks and compiles the series, or with --sample a part of it, and installs the result.
install_overlay() {
  set_up_for_patches
  cd "$root"
  run_module python tools check
  run_module python tools audit
  run_module python overlay build "$@" --out "$build/liboverlay.so"
  rm -rf "$build/dist"
  wheel_for_patches "$build/dist" "$build/liboverlay.so"
  pip_install --no-deps --force-reinstall "$build"/dist/*.whl
}

overlay_pytest_on_device() {
  local on_device=(env TF_CPP_MIN_LOG_LEVEL=2 TF_ENABLE_ONEDNN_OPTS=0)
  nvidia-smi >/dev/null 2>&1 || on_device+=(tf-int64 sim --memory 4 --poison --)
  "${on_device[@]}" "${overlay_pytest[@]}" "$@"
}

test_sample_at_small_sizes() {
  overlay_pytest_on_device -q tests/overlay/test_package.py
  "${overlay_pytest[@]}" -v -rs tests/series -m "sample and not large"
}

test_sample_at_real_sizes() { "${overlay_pytest[@]}" -v -rs tests/series -m "sample and large"; }

overlay() {
  local sample=()
  [[ ${1:-} != --sample ]] || { sample=(--sample) && shift; }
  install_overlay "${sample[@]}"
  if (($#)); then
    overlay_pytest_on_device "$@"
  elif ((${#sample[@]})); then
    test_sample_at_small_sizes
    test_sample_at_real_sizes
  else
    overlay_pytest_on_device -q tests/overlay
    TF_GPU_MAX_32BIT_COUNT=100 overlay_pytest_on_device -q tests/overlay \
      --ignore tests/overlay/test_package.py
    "${overlay_pytest[@]}" -v -rs tests/series
  fi
}
