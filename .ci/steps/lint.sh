ruff check .
ruff format --check .
git ls-files -z '*.pyx' '*.pxd' | xargs -0 cython-lint
git ls-files -z '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
