# Types, stubs and the manual, against the installed package and its extras.
"$python" -m pip install -q -c .ci/tools.txt mypy mkdocs mkdocstrings-python
"$python" -m mypy
find src -name '*.pyi' | sed 's|^src/||; s|\.pyi$||; s|/|.|g' |
    xargs "$python" -m mypy.stubtest --mypy-config-file pyproject.toml
"$python" -m mkdocs build --quiet --strict -f docs/site/mkdocs.yml --site-dir "$work/site"
