# shellcheck shell=bash
# Installs what the other scripts need, if it is missing. They source this file, which also moves
# them to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Cargo sets these for a test or a runner. ring's build script watches them, and would have the command built again.
unset "${!CARGO_PKG_@}" "${!CARGO_MANIFEST_@}" OUT_DIR

C_PACKAGES=(clang-19 lld-19 libclang-rt-19-dev-wasm32 wasi-libc)

have() {
  command -v "$1" >/dev/null
}

fail() {
  echo "$0: $*" >&2
  exit 1
}

# install ADVICE PACKAGE...: installs Debian packages, or ends with ADVICE where that cannot be done.
install() {
  local advice=$1 apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  shift
  have apt-get || fail "$advice"
  if [ "$(id -u)" != 0 ]; then
    have sudo || fail "as root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing $*" >&2
  # One unreachable source fails the update, though the packages may come from another.
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --no-install-recommends "$@" >&2 || fail "$advice"
}

# debian_apt DIRECTORY TYPE SUITE: sets `apt` to an apt-get that knows only that suite of Debian's.
# It has a state of its own in DIRECTORY, so the machine never upgrades from there.
debian_apt() {
  local dir=$1 mirror
  apt=(
    apt-get -qq -o "Dir::Etc::SourceList=$dir/sources.list" -o "Dir::Etc::SourceParts=$dir/none"
    -o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir/cache" -o "APT::Sandbox::User=$(id -un)"
  )
  # shellcheck disable=SC1091,SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $(source /etc/os-release && echo "$VERSION_CODENAME")" 'Component: main' | sed -n 1p)
  [ -n "$mirror" ] || fail "apt's sources name no mirror of Debian"
  mkdir -p "$dir"/{none,lists/partial,cache}
  echo "$2 $mirror $3 main" >"$dir/sources.list"
  "${apt[@]}" update --error-on=any || fail "cannot read Debian's $3"
}

cowrt() {
  cargo run --quiet --release -p cowrt-cli -- "$@"
}

# Builds the command, which adds Rust's wasm target itself, and finds it a C toolchain.
need_cowrt() {
  have cargo || fail "install Rust first"
  have cc || install "install a C compiler: Rust links with it" gcc libc6-dev
  cargo build --release -p cowrt-cli
  if ! echo 'int main(void) { return 0; }' | cowrt cc -x c - -o /dev/null 2>/dev/null; then
    [ -z "${WASI_SDK_PATH:-}" ] || fail "WASI_SDK_PATH does not name wasi-sdk 25 or later"
    install "install wasi-sdk 25 or later, and set WASI_SDK_PATH to its directory" "${C_PACKAGES[@]}"
  fi
}

# The tests also compile C++, and compile with Debian's clang 22.
need_more_compilers() {
  local packages=(
    "${C_PACKAGES[@]}" libc++-19-dev-wasm32 libc++abi-19-dev-wasm32
    clang-22 lld-22 libclang-rt-22-dev-wasm32
  )
  dpkg --status "${packages[@]}" >/dev/null 2>&1 ||
    install "the tests need Debian's ${packages[*]}" "${packages[@]}"
}

# The npm package is tested in a page and a worker.
need_chromium() {
  have "${CHROMIUM:-chromium}" || install "install Chromium, or set CHROMIUM to its path" chromium
}

# need_target TARGET: adds Rust's library for it.
need_target() {
  [ -d "$(rustc --print target-libdir --target "$1")" ] || rustup target add "$1"
}

need_make() {
  if ! have make || ! have ar; then
    install "install make and ar" make binutils
  fi
}

# Go gives the expected output of the generated channel programs.
need_go() {
  have go || install "install Go" golang-go
}

# Node, and the packages of package.json: ours in host/js, wasm-opt, the linters and a browser's driver.
need_node() {
  local advice="install Node 20 or later, with npm"
  have node || install "$advice" nodejs
  have npm || install "$advice" npm
  node --no-warnings -e 'new (require("node:wasi").WASI)({ version: "preview1" })' 2>/dev/null ||
    fail "$advice"
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
}

# Sets NODE_WITH_MEMORY64 to a Node that runs J64 guests: the one on the path, or conda-forge's.
need_memory64() {
  local prefix=$PWD/target/node
  export NODE_WITH_MEMORY64=${NODE_WITH_MEMORY64:-node}
  [ "$("$NODE_WITH_MEMORY64" -p 'parseInt(process.versions.node)')" -lt 24 ] || return 0
  NODE_WITH_MEMORY64=$prefix/bin/node
  [ ! -x "$NODE_WITH_MEMORY64" ] || return 0
  have micromamba || fail "install micromamba or Node 24, or set NODE_WITH_MEMORY64 to such a Node"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'nodejs>=24' >&2
}

# The tests of Boehm's interface also run natively, on his collector.
need_boehm() {
  echo '#include <gc.h>' | cc -E - >/dev/null 2>&1 || install "install libgc and its headers" libgc-dev
}

need_build_systems() {
  local packages=(autoconf automake cmake libtool meson ninja-build pkgconf)
  dpkg --status "${packages[@]}" >/dev/null 2>&1 || install "install ${packages[*]}" "${packages[@]}"
}

need_sdk() {
  tests/sdk/build
}

# Unpacks Debian 12's sources of Boehm's collector, libhomfly and Lua in target/sources.
need_sources() {
  local apt work=$PWD/target/sources.partial package
  [ ! -d target/sources/lua5.4 ] || return 0
  have dpkg-source || install "install dpkg-dev" dpkg-dev
  rm -rf "$work"
  debian_apt "$work/apt" deb-src bookworm
  for package in libgc libhomfly lua5.4; do
    local patches=()
    [ "$package" != lua5.4 ] || patches=(--skip-patches)
    (cd "$work/apt" && "${apt[@]}" source --download-only "$package") || fail "cannot get $package"
    dpkg-source --no-check --no-copy "${patches[@]}" --extract "$work/apt/$package"_*.dsc "$work/$package" >&2
  done
  rm -rf "$work/apt" target/sources
  mv "$work" target/sources
}

need_wasmer() {
  [ ! -x target/wasmer/bin/wasmer ] || return 0
  have micromamba || fail "install micromamba, with which the tests get Wasmer"
  micromamba create --quiet --yes --prefix "$PWD/target/wasmer" --channel conda-forge 'wasmer>=7' >&2
}

# Puts Emscripten at the end of the path, unless the machine has one. conda-forge's comes with a Binaryen that is too old
# for -sASYNCIFY, with which the tests and benchmarks compare.
need_emscripten() {
  local prefix=$PWD/target/emscripten
  ! have emcc || return 0
  export PATH=$PATH:$prefix/bin EM_BINARYEN_ROOT=$prefix-binaryen
  [ ! -x "$EM_BINARYEN_ROOT/bin/wasm-opt" ] || return 0
  have micromamba || fail "install Emscripten 4, or micromamba"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge emscripten=4.0.9 >&2
  micromamba create --quiet --yes --prefix "$EM_BINARYEN_ROOT" --channel conda-forge binaryen=121 >&2
}

need_crystal() {
  have crystal || install "install Crystal 1.6" crystal
}

need_nim() {
  have nim || install "install Nim 1.6" nim
}

# It assembles the WAT in the docs.
need_wabt() {
  have wat2wasm || install "install wabt" wabt
}

need_pip() {
  python3 -m pip --version >/dev/null 2>&1 || install "install Python 3, with pip" python3-pip
}

# Puts Zig 0.17 on the path: the machine's, or else the one that its makers publish for Python.
need_zig() {
  local prefix=$PWD/target/zig
  PATH=$prefix/ziglang:$PATH
  [[ $(zig version 2>/dev/null) != 0.17.* ]] || return 0
  need_pip
  python3 -m pip install --quiet --no-compile --upgrade --target "$prefix" 'ziglang==0.17.*' >&2
  hash -r
}

# Puts wit-bindgen's generator for C on the path. Its makers publish it only as source.
need_wit_bindgen() {
  local prefix=$PWD/target/wit-bindgen
  PATH=$prefix/bin:$PATH
  have wit-bindgen ||
    cargo install --quiet --debug --locked --root "$prefix" wit-bindgen-cli@0.63.0 --no-default-features --features c
}
