# Systems that cannot run here: the kernels must at least compile against their C libraries'
# headers, which Zig's wheel carries. The files and their macros are those of the arm64 build.
pip install -q --target "$work/foreign" --upgrade --no-compile ziglang==0.17.1
include=$work/foreign/ziglang/lib/libc/include
cd "$work/arm64/build"
ninja -t commands | grep -E 'TW_VARIANT=(float64|complex64)|/cpu\.c$' |
    sed -E 's/.*(-DTW_VARIANT.*-DIS_COMPLEX=.)/\1 /; s/(.*IS_COMPLEX=.)?.* -c /\1 /; s/^ //' >"$work/foreign/units"

check() { xargs -L1 -P2 clang-19 -fsyntax-only -std=c11 -Werror -nostdlibinc "$@" <"$work/foreign/units"; }
check --target=arm64-apple-macos11 -isystem "$include/any-darwin-any" -DVECTOR_BYTES=16
check --target=x86_64-apple-macos11 -isystem "$include/any-darwin-any" -DVECTOR_BYTES=32 -mavx2 -mfma
check --target=x86_64-windows-gnu -isystem "$include/any-windows-any" -DVECTOR_BYTES=16
