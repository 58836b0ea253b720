# For the scripts here, each of which takes the build folder. Gives them $scratch, with a copy of project/ in it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(cd "$here/../.." && pwd)
build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
chmod 755 "$scratch"
cp -r "$here/project" "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Shows a command's output only if it fails.
quietly() {
  "$@" &>"$scratch/log" || { cat "$scratch/log" >&2 && fail "$*"; }
}

# holds TEXT COMMAND...: whether the command succeeds and prints that text.
holds() {
  quietly "${@:2}"
  grep -qF -- "$1" "$scratch/log" || { cat "$scratch/log" >&2 && fail "${*:2} does not print $1"; }
}

# apart [NAME=VALUE...] COMMAND...: runs it in $scratch, with no sight of the checkout, the build folder, the tools'
# cache or a system daemon. The daemon that it starts ends with it.
apart() {
  local hidden=() folder
  for folder in "$build" "$checkout" "${XDG_CACHE_HOME:-$HOME/.cache}/tandem-tools" /etc/tandem; do
    [[ ! -d $folder ]] || hidden+=(--tmpfs "$folder")
  done
  bwrap --dev-bind / / "${hidden[@]}" --unshare-pid --unshare-net --proc /proc --die-with-parent --chdir "$scratch" \
    env -i PATH=/usr/bin:/bin HOME="$scratch" XDG_RUNTIME_DIR="$scratch" "$@"
}

require_namespaces() {
  apart true || { echo "This needs a machine on which bubblewrap works." && exit 77; }
}

# A git repository of the checkout as it is now, with the branch "tested". Prints its URL.
make_repository() {
  local git=(git -C "$checkout" --git-dir "$scratch/tandem.git" --work-tree . -c user.name=test -c user.email=test)
  git init --quiet --bare --initial-branch tested "$scratch/tandem.git"
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --message "The tested files"
  echo "file://$scratch/tandem.git"
}

# use_installation ROOT: builds the project with g++ through find_package, and runs its jobs on a private daemon.
use_installation() {
  local environment=(PATH="$1/bin:/usr/bin:/bin" OCL_ICD_VENDORS="$1/lib/libtandem-opencl.so")
  quietly apart "${environment[@]}" cmake -S project -B built -G Ninja -DCMAKE_CXX_COMPILER=g++
  quietly apart "${environment[@]}" cmake --build built
  apart "${environment[@]}" project/run-jobs built/programs
}
