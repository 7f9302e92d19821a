#!/bin/sh
# Rebuilds the dSYM files in the folder above. Needs clang, lld and llvm 19.
set -eu
src=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
mkdir Sources && cp "$src/Player.m" Sources

# The padding puts the code where tests/builder has its app's.
build() {
  name=$1 && shift
  clang-19 -target arm64-apple-macos13 -fobjc-arc -fblocks -w -fdebug-compilation-dir=/Music "$@" -c Sources/Player.m
  ld64.lld-19 -arch arm64 -platform_version macos 13.0 13.0 -headerpad 0x800 --icf=all Player.o "$src/system.tbd" -o Music
  dsymutil-19 --flat Music -o "$src/../$name.dwarf"
}
build debug -O0 -gdwarf-4
build release -O2 -gdwarf-5
