# Sourced by the other scripts: installs what is missing, and builds. Messages go to standard error.
#
# Tools and libraries come in groups, each a list in scripts/packages. With a conda client they go
# into a conda-forge environment. Without one, the compiler and the C++ libraries are the system's,
# and the rest goes into a virtual environment.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
conda=$(type -P micromamba || type -P mamba || type -P conda || true)

if [[ $conda ]]; then
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/posterity/env
  lists=$root/scripts/packages
  export CXX=$prefix/bin/g++ CMAKE_PREFIX_PATH=$prefix
else
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/posterity/venv
  lists=$root/scripts/packages/pip
fi
# Holds a copy of each list as it was when it was installed.
installed=$prefix/share/posterity-setup

system_path=$PATH
export PATH=$build/bin:$prefix/bin:$PATH PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH}
# With paths relative to the checkout, checkouts in different folders share their cached objects.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

# install_debian_packages [PACKAGE...]: those named, or else the system's compiler and C++ libraries,
# where we are root on Debian or its kin. Elsewhere CMake downloads the libraries that it cannot find.
install_debian_packages() {
  [[ $EUID == 0 && $(type -P apt-get) ]] || return 0
  local packages
  packages=${*:-$(cat "$root/scripts/packages/debian.txt")}
  dpkg --status $packages &>/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
}

install_with_conda() {
  local verb=create
  [[ -d $prefix/conda-meta ]] && verb=install
  "$conda" $verb --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

install_with_pip() {
  install_debian_packages
  [[ -x $prefix/bin/pip ]] || PATH=$system_path python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet "$@"
}

# require GROUP...: installs each group whose list is new or has changed.
require() {
  local group missing=() packages
  for group; do
    cmp -s "$lists/$group.txt" "$installed/$group.txt" || missing+=("$group")
  done
  ((${#missing[@]})) || return 0

  echo "Installing into $prefix: ${missing[*]}"
  # The groups already there are named again, so that the solver keeps to their versions.
  packages=$(cd "$lists" && for list in *.txt; do
    if [[ -f $installed/$list || " $* " == *" ${list%.txt} "* ]]; then cat "$list"; fi
  done)
  if [[ $conda ]]; then install_with_conda $packages; else install_with_pip $packages; fi

  mkdir -p "$installed"
  [[ -f $installed/identity ]] || echo "$prefix, made $(date)" >"$installed/identity"
  for group in "${missing[@]}"; do cp "$lists/$group.txt" "$installed"; done
} >&2 </dev/null

# use_environment NAME: moves to an environment apart from the project's, with the conda-forge
# packages of scripts/packages/NAME, so that a build finds none of the project's libraries.
use_environment() {
  if [[ ! $conda ]]; then
    echo "$0 needs micromamba, mamba or conda." >&2
    exit 1
  fi
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/posterity/env-$1
  lists=$root/scripts/packages/$1
  installed=$prefix/share/posterity-setup
  require tools
  export PATH=$prefix/bin:$system_path
  unset CXX CMAKE_PREFIX_PATH PYTHONPATH
}

# configure PRESET: all presets share one build folder, and each turns on more of it.
configure() {
  local configured=$build/configured
  # CMake's cache holds paths into the environment, and must not outlive it.
  if [[ ! -f $build/CMakeCache.txt ]] || ! cmp -s "$installed/identity" "$configured/identity"; then
    rm -rf "$build/CMakeCache.txt" "$configured"
    mkdir -p "$configured"
    cp "$installed/identity" "$configured"
  fi
  # A new group can bring a library that changes what CMake finds.
  [[ $configured/$1 -nt $root/CMakePresets.json && $configured/$1 -nt $installed ]] && return
  local launcher
  launcher=$(type -P ccache >/dev/null && echo ccache || true)
  CMAKE_C_COMPILER_LAUNCHER=$launcher \
    cmake -S "$root" --preset "$1" --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher"
  touch "$configured/$1"
} >&2 </dev/null

# compile TARGET...: silent when there is nothing to do.
compile() {
  cmake --build "$build" --target "$@" |
    { grep --line-buffered -vE 'Re-checking globbed directories|ninja: no work to do' || true; }
} >&2 </dev/null
