# shellcheck shell=bash
# Succeeds if a process of the task's is running. The container's idle command does not count, and neither does a
# sleeping entry point that was given that command: both have the word $1 among their arguments.
for process in /proc/[0-9]*; do
  [ "$process" = "/proc/$$" ] && continue
  read -r stat < "$process/stat" || continue
  case ${stat##*) } in
    Z*) continue ;;
    S*) while IFS= read -r -d '' word; do [[ $word = *"$1"* ]] && continue 2; done < "$process/cmdline" ;;
  esac
  exit 0
done
exit 1
