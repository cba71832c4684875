# shellcheck shell=bash disable=SC2154
# Prints the first of the result files in "$@" that exists, after a line of three fields: whether a download was tried,
# the file's index, and its length. The sender sets $longest, and $before and $count, the packets without a route.
# The index is `-` if the harness must fetch the file itself: another process is left and could still change it, or it
# is no plain file, holds a zero byte or has $longest bytes or more.
LC_ALL=C
processes=(/proc/[0-9]*)
number=0
text=
if [ ${#processes[@]} != 2 ]; then
  number=-
else
  for file in "$@"; do
    if [ -L "$file" ] || { [ -e "$file" ] && ! { [ -f "$file" ] && [ -r "$file" ]; }; }; then number=-; break; fi
    if [ -e "$file" ]; then IFS= read -r -d '' -n "$longest" text < "$file" && number=-; break; fi
    number=$((number + 1))
  done
fi
printf '%s %s %s\n%s' $((count > before)) $number ${#text} "$text"
