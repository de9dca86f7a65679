# The newest Python and NumPy, installed from git and built by clang.
conda_python newest python=3.15
python=$work/newest/bin/python
CC="ccache clang" "$python" -m pip install -q "tapwise[test] @ git+file://$checkout"
"$python" -c 'import tapwise; tapwise.show_config()'
run_tests "$python" --one-in 4
