# Unpacks the verifier's software from the archive $1, and keeps what the solution has installed or configured.
packed=$1 status=var/lib/dpkg/status
cd / || exit
kept=$(find ./etc ./var/lib/dpkg -newer "$packed" ! -type d 2> /dev/null)
members=$(tar -tf "$packed") || exit

# Two versions of a Python package must not be mixed. The solution's stays, as it does unless the verifier pins another.
while read -r record; do
    site=${record%/*/RECORD} folder=${record%/RECORD}
    name=${folder##*/}
    for own in "$site/${name%%-*}"-*.dist-info; do
        [ "$own" != "$folder" ] && [ "$own/RECORD" -nt "$packed" ] || continue
        paths=$({ tar -xOf "$packed" "$record"; cat "$own/RECORD"; } | cut -d, -f1)
        while read -r path; do kept+=$'\n'$site/$path; done <<< "$paths"
        kept+=$'\n'$folder
    done
done < <(grep '\.dist-info/RECORD$' <<< "$members")

# A path is not deleted if something that stays is at it or under it.
while IFS= read -r -d '' path; do
    [[ $kept$'\n' = *".$path"[/$'\n']* ]] || rm -rf -- "$path"
done < "$packed.deleted"
tar -xpf "$packed" --numeric-owner -X <(printf '%s\n' "$kept") || exit

# dpkg's list gets the verifier's packages beside the solution's.
if [ $status -nt "$packed" ] && grep -qx "./$status" <<< "$members"; then
    added=$(tar -xOf "$packed" ./$status | awk -v RS= -v ORS='\n\n' '
        NR == FNR { known[$2]; next }
        !($2 in known) && !system("ls var/lib/dpkg/info/" $2 "[.:]*list > /dev/null 2>&1")' $status -)
    [ -z "$added" ] || printf '\n%s\n\n' "$added" >> $status
fi
