# shellcheck shell=bash
# Prints this user's id, and then two digits for each path on stdin: whether it exists, and whether this user could
# write, replace or create it.
can_write() {
  [ -w "$1" ] && return
  [ -d "$1" ] && return 1
  parent=${1%/*}
  until [ -e "${parent:-/}" ]; do parent=${parent%/*}; done
  # In a sticky folder, a file of another user's cannot be replaced.
  [ -d "${parent:-/}" ] && [ -w "${parent:-/}" ] && { [ ! -e "$1" ] || [ ! -k "${parent:-/}" ]; }
}
echo "$EUID"
answers=
while IFS= read -r -d '' path; do
  if [ -e "$path" ]; then answers+=1; else answers+=0; fi
  if can_write "$path"; then answers+="1 "; else answers+="0 "; fi
done
echo "$answers"
