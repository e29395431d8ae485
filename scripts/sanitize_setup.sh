# Sourced by scripts/sanitize and scripts/fuzz, after setup.sh.

# configure_sanitized FOLDER PRESET: moves $build to a folder of its own, and configures that.
# With conda the compiler is clang, which brings libFuzzer. Without, it is $CXX or the system's.
configure_sanitized() {
  build=$root/build/$1
  require core test
  if [[ $conda ]]; then
    require sanitize
    # Unlike conda-forge's GCC, its clang does not search the environment's headers unasked.
    export CXX=$prefix/bin/clang++-22 CXXFLAGS="-isystem $prefix/include"
  fi
  configure "$2"
}

# allow_addr2line gives line numbers where there is no llvm-symbolizer.
export ASAN_OPTIONS=allow_addr2line=1:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
export TSAN_OPTIONS=allow_addr2line=1:halt_on_error=1:${TSAN_OPTIONS:-}
