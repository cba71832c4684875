# shellcheck shell=bash disable=SC1007,SC2154,SC2163
# Sets up process 1 of an overlay machine, to start commands as `docker exec` would. The sender sets $_most_processes.
# With job control, a command has a process group of its own, and does not start with SIGINT ignored.
# SIGUSR1 ends the wait for a command whose time is up.
set -m; trap : USR1; umask 0
refuse() { echo "$1" >&2; exit 126; }
# Usage: become USER[:GROUP] FOLDER PATH PROGRAM COUNT VARIABLE=VALUE... COMMAND...
# Replaces this shell with the command. COUNT is the number of variables, or 0 if `env` must set them.
become() {
  local user=${1%%:*} group= name= uid= gid=0 home=/ more= n u g h
  [[ $1 = *:* ]] && group=${1#*:}
  [ -f /etc/passwd ] && while IFS=: read -r n _ u g _ h _; do
    [[ $n = "$user" || $u = "$user" ]] && { name=$n uid=$u gid=$g home=$h; break; }
  done < /etc/passwd
  [[ ${uid:=$user} = *[!0-9]* ]] && refuse "unable to find user $user"
  [[ -f /etc/group && $uid$group != 0 ]] && while IFS=: read -r n _ g u; do
    [[ $n = "$group" ]] && group=$g
    [[ ! $group && $name && ,$u, = *,"$name",* ]] && more+=,+$g
  done < /etc/group
  [[ $group = *[!0-9]* ]] && refuse "unable to find group $group"
  gid=${group:-$gid}
  cd -- "$2" 2> /dev/null || refuse "the command cannot start: there is no folder $2"
  PATH=$3 type -P -- "$4" > /dev/null || refuse "the command cannot start: there is no program $4"
  local count=$5; shift 5; umask 22; ulimit -Sn hard; ulimit -u "$_most_processes" 2> /dev/null
  [[ $uid:$gid = 0:0 && $count != 0 ]] && unset OLDPWD && export "HOME=$home" "${@:1:count}" && exec "${@:count+1}"
  [ "$uid:$gid" = 0:0 ] && exec env -i "HOME=$home" "$@"
  type -P chroot > /dev/null || refuse "the command cannot start: the image has no chroot, to change the user with"
  exec chroot --skip-chdir "--userspec=+$uid:+$gid" "--groups=+$gid$more" / env -i "HOME=$home" "$@"
}
