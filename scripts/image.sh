# ./build.sh image: builds a target of the Dockerfile with docker or buildah.

image() {
  local target=current tag='' stage='' engine base options=()
  while (($#)); do
    case $1 in
      --target) target=$(value_of "$@") && shift ;;
      --tag) tag=$(value_of "$@") && shift ;;
      --base) base=$(value_of "$@") && options+=(--build-arg "BASE=$base") && shift ;;
      --test) stage=test- ;;
      --) options+=("${@:2}") && break ;;
      *) fail "image has no option $1; see ./build.sh --help" ;;
    esac || exit
    shift
  done
  [[ $target =~ ^(current|overlay|source)$ ]] ||
    fail "--target is current, overlay or source, not '$target'"
  if docker info >/dev/null 2>&1; then
    engine=docker
  elif command -v buildah >/dev/null; then
    engine=buildah
  else
    fail "an image needs a running Docker engine, or buildah (Debian: apt install buildah)"
  fi
  "$engine" build --target "$stage$target" --tag "${tag:-tf-int64:$stage$target}" \
    "${options[@]}" "$root"
}
