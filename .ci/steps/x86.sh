# The instruction sets that this CPU has besides the best, which `readme` has tested.
others=$("$python" -c 'from tapwise import _tables; print(*_tables.available_isas[:-1])')
for isa in $others; do
    echo "-- $isa"
    TAPWISE_ISA=$isa run_tests "$python" tests/stateful @.ci/kernel-tests.txt
done
