# Lists a container's processes and listening TCP ports, a line each. It needs only bash.
# Arguments: words that mark gradeproof's own processes.
for file in /proc/[0-9]*/cmdline; do
  command=
  while IFS= read -r -d '' word || [ -n "$word" ]; do command+="${word//$'\n'/ } "; done < "$file"
  for mark; do [[ $command == *"$mark"* ]] && command=; done
  [ -z "$command" ] || echo "process ${command:0:160}"
done 2> /dev/null
for table in /proc/net/tcp /proc/net/tcp6; do
  while read -r _ address _ state _; do
    [ "$state" != 0A ] || echo "port $((16#${address##*:}))"
  done < "$table"
done 2> /dev/null
exit 0
