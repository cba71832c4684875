#!/bin/bash -p
# Stands first on the PATH for apt, curl, wget, git and sudo, to record plain downloads or to replay them.
# Whatever it does not know goes to the real program. With -p, bash does not read BASH_ENV.
store=${0%/*} name=${0##*/}
store=${store%/bin}
outer=:$PATH:
outer=${outer//:"$store/bin":/:}
outer=${outer:1:-1}
real() { PATH=$outer type -P "$1"; }
is_recording() { [ -e "$store/recording" ]; }

# A program gets a stand-in only once it is installed, so that `command -v` tells the truth.
link() {
    local each
    for each in apt:apt apt:apt-get apt:sudo files:curl files:wget git:git; do
        if [ -d "$store/${each%:*}" ] && [ ! -L "$store/bin/${each#*:}" ] && real "${each#*:}" > /dev/null; then
            ln -s ../stand-in "$store/bin/${each#*:}"
        fi
    done
}

# Sets $url to the only URL among the arguments, and $kept to its place in the folder $1 of the store.
# Fails for a URL with a password, and for a server that may be the solution's own.
find_url() {
    local folder=$1 each host
    url=
    for each in "${@:2}"; do
        case $each in http://* | https://*) [ -z "$url" ] || return; url=$each ;; esac
    done
    host=${url#*://} && host=${host%%[/?]*}
    case $host in *@* | \[* | 127.* | 0.* | *.localhost | *.localhost:*) return 1 ;; *.*) ;; *) return 1 ;; esac
    ! grep -qsiwF -- "${host%:*}" /etc/hosts || return
    kept=$(printf %s "$url" | sha256sum) && kept=$store/$folder/${kept%% *}
}

# Sets $file to the stored copy of $url. While recording, the command in the arguments first downloads it.
find_file() {
    file=${url%%[?#]*} && file=${file#*://*/} && file=${file##*/}
    file=$kept/${file:-index.html}
    if is_recording && [ ! -e "$file" ]; then
        mkdir -p "$kept" && "$@" "$file" "$url" 2> /dev/null || rm -rf "$kept"
    fi
    [ -f "$file" ]
}

as_curl() {
    local each is_value= words=()
    for each; do
        if [ "$is_value" ]; then is_value=; continue; fi
        [[ $each =~ ^(-[fsSLk#]*[om]|--(output(-dir)?|retry(-delay)?|max-time|connect-timeout|proto))$ ]] && is_value=1
        [[ $is_value || $each =~ ^(https?://.*|-[fsSLkO#]+|--(fail|silent|show-error|location|insecure))$ ||
            $each =~ ^--(remote-name|create-dirs|progress-bar|no-progress-meter|tlsv1.*)$ ]] || return
    done
    find_url files "$@" && find_file "$program" -fsSL -o || return
    for each; do
        if [ "$each" = "$url" ]; then words+=("file://${file//%/%25}"); else words+=("$each"); fi
    done
    exec "$program" "${words[@]}" --proto +file
}

as_wget() {
    local target= folder=.
    find_url files "$@" || return
    while [ $# != 0 ]; do
        case $1 in
            -O | -qO | --output-document) target=$2; shift ;;
            -O* | -qO*) target=${1#*O} ;;
            --output-document=*) target=${1#*=} ;;
            -P | --directory-prefix) folder=$2; shift ;;
            --directory-prefix=*) folder=${1#*=} ;;
            "$url" | -q | -c | -nv | --quiet | --no-verbose | --show-progress | --no-check-certificate) ;;
            --progress=* | --tries=* | --timeout=*) ;;
            *) return 1 ;;
        esac
        shift
    done
    # Without -O, wget has its own rules for a name with a query or an escape, and for a file that is there.
    [[ $target || ($url != *[?%]* && ! -e $folder/${url##*/}) ]] && find_file "$program" -q -O || return
    [ "$target" != - ] || exec cat "$file"
    [ "$target" ] || mkdir -p "$folder"
    exec cat "$file" > "${target:-$folder/${file##*/}}"
}

as_git() {
    local part=()
    [ "$1" = clone ] && find_url git "$@" || return
    if is_recording && [ ! -d "$kept" ]; then
        # A shallow clone stays shallow, since the whole history may be huge.
        [[ " $* " =~ \ --depth[=\ ]([0-9]+) ]] && part=(--depth "${BASH_REMATCH[1]}")
        [[ $part && " $* " =~ \ (-b\ |--branch[=\ ])([^\ ]+) ]] && part+=(--branch "${BASH_REMATCH[2]}")
        "$program" clone -q --bare "${part[@]}" "$url" "$kept" 2> /dev/null
    fi
    [ -d "$kept" ] && exec "$program" -c "url.file://$kept.insteadOf=$url" -c protocol.file.allow=always "$@"
}

as_apt() {
    case " $* " in
        *" install "*) ;;
        *" clean "* | *" autoclean "*) exit 0 ;;
        *" update "*) is_recording || exit 0 ;;
    esac
    "$program" "$@"
    local status=$?
    link
    exit $status
}

[ "$name" != stand-in ] || { link; exit 0; }
program=$(real "$name") || { echo "$name: command not found" >&2; exit 127; }
case $name in
    apt | apt-get) as_apt "$@" ;;
    sudo) [[ $EUID != 0 || $1 = -* || $# = 0 ]] || exec env "$@" ;; # sudo would drop the variables.
    *) "as_$name" "$@" ;;
esac
exec "$program" "$@"
