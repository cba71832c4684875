# shellcheck shell=bash
# Gives the verifier's shell a name by which tracer.sh finds it, and waits up to 30 s for the signal that it is traced.
trap traced=1 URG
printf gradeproof-wait > /proc/$$/comm
for _ in {1..1500}; do [ "$traced" ] && break; sleep 0.02; done
trap - URG
printf bash > /proc/$$/comm
