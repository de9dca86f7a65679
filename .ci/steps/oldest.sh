# The oldest Python, NumPy and build tools that pyproject.toml allows. The wheel is built against
# NumPy 2 and run on NumPy 1: at first with nothing else.
conda_python oldest python=3.10
python=$work/oldest/bin/python PATH=$work/oldest/bin:$PATH
pip install -q meson-python==0.16.0 meson==1.3.0 cython==3.1.0 numpy==2.0.0 ninja
pip wheel -q --no-build-isolation --no-deps -Csetup-args=-Disas=baseline -w "$work/oldest/wheel" "$work/sdist"
wheel=$(echo "$work"/oldest/wheel/*.whl)
pip install -q "$wheel" numpy==1.26.0
"$python" tests/numpy_alone.py
pip install -q "$wheel[test]" numpy==1.26.0
run_tests "$python" --one-in 4
