# NEON: Debian's arm64 Python and PyPI's arm64 wheels under qemu, with a cross-built tapwise.
home=$work/arm64 root=$work/arm64/root
mkdir -p "$home"/{lists,cache/archives}/partial "$root"
touch "$home/status"

# A package database of its own, so that the machine's stays as it is.
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
    -o Dir::State::lists="$home/lists" -o Dir::State::status="$home/status" -o Dir::Cache="$home/cache")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends python3.11 libpython3.11-dev libstdc++6
for package in "$home"/cache/archives/*.deb; do dpkg -x "$package" "$root"; done
pip install -q --target "$root/usr/lib/python3/dist-packages" --upgrade --python-version 3.11 \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --only-binary :all: \
    numpy scipy pandas scikit-learn soundfile pytest pytest-xdist
emulated "$root/usr/bin/python" qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3.11"

cat >"$home/cross.ini" <<END
[binaries]
c = ['ccache', 'aarch64-linux-gnu-gcc']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
cython = 'cython'
python = '$root/usr/bin/python'
exe_wrapper = ['qemu-aarch64', '-L', '$root']

[built-in options]
c_args = ['-idirafter', '$root/usr/include']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
compile arm64 --cross-file "$home/cross.ini"

export PYTHONPATH=$home/site
"$root/usr/bin/python" -c 'import platform, tapwise; print(platform.machine()); tapwise.show_config()'
run_tests "$root/usr/bin/python" --one-in 16 @.ci/core-tests.txt
