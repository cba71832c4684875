# shellcheck shell=sh
# Keeps a container alive until stdin ends, and runs each line that comes on it. The lines below are sent as one.
# An entry point that starts this in the background gives it /dev/null, so it takes process 1's stdin, or else sleeps.
[ -c /proc/$$/fd/0 ] && command exec < /proc/1/fd/0;
[ -c /proc/$$/fd/0 ] && sleep 86400;
while read -r _l; do command eval "$_l"; done;
# Such an entry point ends only once all its children have.
kill -9 -1
