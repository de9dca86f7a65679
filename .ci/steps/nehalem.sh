# A CPU without AVX: the README's build must choose the baseline, and use no later instruction.
# The reference BLAS runs on any CPU, whatever OpenBLAS has been told about the real one.
version=$("$python" -c 'import platform; print(platform.python_version().rpartition(".")[0])')
conda_python nehalem "python=$version" numpy scipy pandas scikit-learn 'libblas=*=*netlib'
home=$work/nehalem
"$home/bin/python" -m pip install -q soundfile pytest pytest-xdist
cp -r "$work/sdist/.venv/lib/python$version/site-packages/tapwise" "$home/lib/python$version/site-packages"
emulated "$home/bin/emulated" qemu-x86_64 -cpu Nehalem "$home/bin/python"
"$home/bin/emulated" -c 'import tapwise; tapwise.show_config()' | grep -F '(available: baseline)'
run_tests "$home/bin/emulated" --one-in 16 @.ci/core-tests.txt
