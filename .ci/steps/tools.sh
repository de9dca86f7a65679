apt-get update -qq
apt-get install -y -qq ccache clang clang-19 gcc-aarch64-linux-gnu libc6-dev-arm64-cross libspeexdsp-dev \
    qemu-user >/dev/null
python3 -m venv "$work/tools"
"$work/tools/bin/pip" install -q -r .ci/tools.txt
