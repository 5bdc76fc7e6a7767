# Makes conda environments from their YAML files. Sourced by `dev` and by environments.py, which set `root`.

fail() {
  echo "dev: $*" >&2
  exit 1
}

# Installs packages from PyPI into a plain folder. Debian and Ubuntu ship Python with neither pip nor ensurepip, so the
# last resort is pip's own single-file release.
install_python_packages() {
  local folder=$1 pip
  shift
  if python3 -m pip --version &>/dev/null; then
    pip=(python3 -m pip)
  elif python3 -m venv "$folder/pip" &>/dev/null; then
    pip=("$folder/pip/bin/python" -m pip)
  else
    python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' \
      https://bootstrap.pypa.io/pip/pip.pyz "$folder/pip.pyz" ||
      fail "cannot download pip; install pip, micromamba, mamba or conda"
    pip=(python3 "$folder/pip.pyz")
  fi
  PIP_ROOT_USER_ACTION=ignore "${pip[@]}" install --quiet --only-binary :all: --target "$folder/packages" "$@"
}

create_with_rattler() (
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    fail "set-up needs micromamba, mamba, conda or Python 3.10 or later on PATH"
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  install_python_packages "$folder" 'py-rattler==0.30.*' pyyaml
  PYTHONPATH=$folder/packages python3 "$root/scripts/create_environment.py" "$1" "$2"
)

create_environment() {
  local specification=$1 prefix=$2
  if command -v micromamba >/dev/null; then
    micromamba create --yes --prefix "$prefix" --file "$specification"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --prefix "$prefix" --file "$specification"
  elif command -v conda >/dev/null; then
    conda env create --prefix "$prefix" --file "$specification"
  else
    create_with_rattler "$specification" "$prefix"
  fi
}

# conda-forge's Vulkan loader searches PREFIX/etc beside the system's folders, but its packages put their manifests in
# PREFIX/share. With this link a program finds lavapipe and the validation layer without any variable being set.
expose_vulkan_manifests() {
  [[ ! -d $1/share/vulkan ]] || ln -sfnT ../share/vulkan "$1/etc/vulkan"
}

# An environment has its own path written into its files, so one that has been moved is as stale as an outdated one.
environment_stamp() {
  echo "$2"
  sha256sum <"$1"
}

environment_is_current() {
  [[ -f $2/.stamp && $(<"$2/.stamp") == "$(environment_stamp "$1" "$2")" ]]
}

# Usage: ensure_environment SPECIFICATION PREFIX. Prints only on stderr, which leaves stdout to `./dev exec`.
ensure_environment() {
  environment_is_current "$@" && return
  (
    flock 9
    environment_is_current "$@" && exit
    echo "dev: making $2 from $1"
    # The stamp goes first and comes last, so that an interrupted set-up starts again.
    rm -f "$2/.stamp"
    rm -rf "$2"
    create_environment "$@" 9<&-
    expose_vulkan_manifests "$2"
    environment_stamp "$@" >"$2/.stamp"
  ) 9<"$root" >&2
}
