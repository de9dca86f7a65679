# ASan and UBSan, on the narrowest vectors and on the widest, which `wide` gives on any CPU.
CC="ccache gcc" compile sanitizers -Disas=baseline,wide -Db_sanitize=address,undefined \
    -Db_lundef=false -Doptimization=1 \
    -Dc_args="-g1 -fsanitize=float-cast-overflow -fno-sanitize-recover=all"

# Python is not built with ASan, so its runtime is loaded first, with the C++ library that it hooks.
# Python frees little at exit, so leaks are left to tests/stateful/test_memory.py.
cat >"$work/sanitizers/python" <<END
#!/bin/sh
export LD_PRELOAD="$(gcc -print-file-name=libasan.so) libstdc++.so.6" PYTHONMALLOC=malloc
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:abort_on_error=1:malloc_context_size=0
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 PYTHONPATH=$work/sanitizers/site
exec $python "\$@"
END
chmod +x "$work/sanitizers/python"

for isa in baseline wide; do
    export TAPWISE_ISA=$isa
    run_tests "$work/sanitizers/python" --capture=sys tests/stateful -k "not test_memory"
    run_tests "$work/sanitizers/python" --capture=sys --one-in 4 @.ci/core-tests.txt
done
