# The README's own lines, outside the checkout, on a wheel built from the sdist.
"$work/tools/bin/python" -m build --sdist --outdir "$work" . &>"$work/sdist.log" || { cat "$work/sdist.log" && false; }
rm -rf "$work/sdist" && mkdir "$work/sdist"
tar -xzf "$work"/tapwise-*.tar.gz -C "$work/sdist" --strip-components 1
cd "$work/sdist"
for word in demo.py pytest; do
    line=$(grep -m1 "^python3 -m venv .venv .*$word" README.md)
    PIP_QUIET=1 timeout 40m bash -c "$line"
done
