# shellcheck shell=sh
# Prints whether another thread is runnable, and the cgroup's CPU time (v2, else v1). It starts no process.
# The lines below are sent to idle.sh as one.
{
  _r=0 _t=;
  for _f in /proc/[0-9]*/task/*/status; do
    case $_f in /proc/$$/*) continue;; esac;
    while read -r _k _v _; do [ "$_k" = State: ] && break; done < "$_f" && [ "$_v" = R ] && _r=1 && break;
  done;
  if read -r _k _v < /sys/fs/cgroup/cpu.stat && [ "$_k" = usage_usec ]; then _t=${_v}000;
  else read -r _t < /sys/fs/cgroup/cpuacct/cpuacct.usage; fi;
  echo "gradeproof-sample $_r $_t";
} 2> /dev/null
