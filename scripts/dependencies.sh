# shellcheck shell=bash
# What ./dev and .ci/run share. Source it from the top of the checkout.

declare -A apt_packages=(
  [build]="g++ cmake ninja-build libhwy-dev libxbyak-dev nlohmann-json3-dev libspdlog-dev catch2 libcli11-dev
           libdlpack-dev libutf8proc-dev libpcre2-dev"
  [bench]="python3 libdnnl-dev libopenblas-dev libopenmpi-dev openmpi-bin"
  [python]="python3-dev python3-venv"
  [clang]="clang libclang-rt-dev"
  [lint]="clang clang-format clang-tidy libomp-dev git python3-venv shellcheck"
  [emulator]="qemu-user"
  [zydis]="libzydis-dev"
  [package]="git make pkg-config dpkg-dev file ccache"
)
conda_environment=$PWD/.cache/conda
peers_environment=$PWD/.cache/peers

fail() {
  echo "error: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# missing_packages GROUP...
missing_packages() {
  local group package
  for group in "$@"; do
    for package in ${apt_packages[$group]}; do
      dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        echo "$package"
    done
  done
}

can_become_root() { ((EUID == 0)) || { have sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }; }

# A checkout that has once used conda keeps to it, since its build folders name that compiler.
package_source() {
  if [[ -n ${DEV_PACKAGES:-} ]]; then
    echo "$DEV_PACKAGES"
  elif [[ ! -d $conda_environment ]] && have apt-get && { [[ -z $(missing_packages "$@") ]] || can_become_root; }; then
    echo apt
  else
    echo conda
  fi
}

install_with_apt() {
  local missing apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=120)
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  # One unreachable source that has nothing to do with these packages must not stop the install.
  as_root "${apt_get[@]}" update || echo "warning: some package lists could not be updated" >&2
  as_root "${apt_get[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

create_conda_environment() {
  if have micromamba; then
    micromamba create --yes --quiet --prefix "$conda_environment" --file environment.yml
  elif have conda; then
    conda env update --quiet --prefix "$conda_environment" --file environment.yml
  else
    fail "cannot install the dependencies without apt and root, micromamba or conda. Install those that" \
      "docs/building.md lists, and set DEV_PACKAGES=none."
  fi
  cp environment.yml "$conda_environment"
}

install_with_conda() {
  cmp -s environment.yml "$conda_environment/environment.yml" || create_conda_environment
  export PATH=$conda_environment/bin:$PATH CMAKE_PREFIX_PATH=$conda_environment
  export CXX=${CXX:-$conda_environment/bin/g++} LDFLAGS=${LDFLAGS:--Wl,-rpath,$conda_environment/lib}
}

# need GROUP...: installs what is missing from these groups of apt_packages.
need() {
  case $(package_source "$@") in
    apt) install_with_apt "$@" ;;
    conda) install_with_conda ;;
    none) ;;
    *) fail "DEV_PACKAGES is '$DEV_PACKAGES', but must be apt, conda or none" ;;
  esac
}

# make_environment FOLDER PYTHON PACKAGE...: a virtual environment with these packages, unless it is there.
make_environment() {
  local folder=$1 base=$2 flags=()
  shift 2
  [[ -x $folder/bin/python && $(cat "$folder/made_of" 2>/dev/null) == "$base $*" ]] && return
  [[ $base == "$peers_environment"/* ]] && flags=(--system-site-packages)
  "$base" -m venv --clear "${flags[@]}" "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$base $*" >"$folder/made_of"
}

# Debian 12 has no ruff. The versions are fixed, so that a new rule cannot fail an old commit.
need_python_linters() {
  make_environment "$PWD/.cache/linters" python3 ruff==0.12.0 mypy==1.16.1
  export PATH=$PWD/.cache/linters/bin:$PATH
}

# Sets `python` to the interpreter that builds and tests the package. It has PyTorch if .cache/peers does.
need_python() {
  local base=python3 folder=$PWD/.cache/python
  [[ -x $peers_environment/bin/python ]] && base=$peers_environment/bin/python folder+=-on-peers
  make_environment "$folder" "$base" 'nanobind>=3.1,<4' numpy pytest expecttest
  # shellcheck disable=SC2034 # The caller reads it.
  python=$folder/bin/python
}

# PyPI's PyTorch brings gigabytes of CUDA with it, so this one is conda-forge's.
need_pytorch() {
  local tool=conda action=create
  compgen -G "$peers_environment/lib/python3*/site-packages/torch" >/dev/null &&
    compgen -G "$peers_environment/lib/python3*/site-packages/transformers" >/dev/null && return
  have micromamba && tool=micromamba
  have "$tool" || fail "installing PyTorch needs micromamba or conda"
  [[ -d $peers_environment ]] && action=install
  "$tool" "$action" --yes --quiet --prefix "$peers_environment" --channel conda-forge python=3.12 pytorch-cpu numpy \
    transformers
}

# build_preset PRESET [TARGET...]: configures and builds into build-PRESET/.
build_preset() {
  local preset=$1
  shift
  cmake --preset "$preset" >/dev/null
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "${@:-all}"
}
