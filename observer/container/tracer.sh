# shellcheck shell=sh
# Traces the shell that runs await_tracer.sh until a line comes on stdin, and then prints the trace.
# $0 names more system calls to trace, and $1 is the most bytes to keep.
file=$(mktemp) || exit
waiting() { grep -ls gradeproof-wait /proc/[0-9]*/comm | tr -cd '0-9\n' | sort -n | head -n 1; }
(
  until pid=$(waiting) && [ "$pid" ]; do sleep 0.02; done
  (while grep -qs 'TracerPid:.0$' "/proc/$pid/status"; do sleep 0.01; done; kill -URG "$pid") > /dev/null &
  # Reads of anything but stdin are dropped, as they would drown the rest.
  exec strace -f -qq -xx -y -s 4096 -e signal=none -e "trace=%file,%process,fchdir,$0" -p "$pid" \
    -o "|grep -Ev '^[0-9]+ +read[(][1-9]' | { head -c $1 > $file; cat > /dev/null; }"
) 2> "$file.err" &
read -r _
kill $! 2> /dev/null
wait
cat "$file" "$file.err"
rm "$file" "$file.err"
