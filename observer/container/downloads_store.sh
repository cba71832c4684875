# Opens the store at $2 for a recording, or closes it, as $1 says. Closing leaves only what came from another host.
# $3 is a pattern for the URLs of this host.
store=$2
cd "$store" || exit
if [ "$1" = open ]; then
    mkdir -p bin apt/lists/partial apt/archives/partial pip uv npm files git
    cp -p /var/lib/apt/lists/*_* apt/lists 2> /dev/null
    cat > apt/config << END
Dir::State::Lists "$store/apt/lists";
Dir::Cache::Archives "$store/apt/archives";
Dir::Cache::srcpkgcache "$store/apt/sources.bin";
Dir::Cache::pkgcache "";
Binary::apt::APT::Keep-Downloaded-Packages "true";
Acquire::Retries "0";
END
    : > recording
    chmod -R a+rwX .
    exit
fi
shopt -s nullglob extglob
rm -rf recording bin/* uv/!(wheels-v*|sdists-v*|built-wheels-v*|simple-v*|archive-v*|pythons) npm/!(_cacache)

# uv and npm also cache their builds of the solution's own packages.
rm -rf uv/*@(wheels|sdists)-v*/!(pypi|index)
for index in uv/*-v*/index/*; do
    ! grep -rqaE "$3" --include='*.http' --include='*.rkyv' "$index" || rm -rf uv/*-v*/index/"${index##*/}"
done
used=$(find uv -path 'uv/archive-v*' -prune -o -type l -printf '%l\n')
for archive in uv/archive-v*/*; do
    [[ $used = *"${archive#uv/}"* ]] || rm -rf "$archive"
done
for entry in npm/_cacache/index-v*/*/*/*; do
    grep -q 'request-cache:http' "$entry" && ! grep -qE "request-cache:https?$3" "$entry" || rm "$entry"
done
[ ! -d npm/_cacache ] || npm cache verify --cache npm > /dev/null 2>&1 || rm -rf npm
rm -rf npm/!(_cacache)

# A manager that fetched nothing is left as it is.
for folder in pip uv npm files git; do
    [ -n "$(find $folder -type f -size +0 ! -name '.*' ! -name _lastverified -print -quit 2> /dev/null)" ] || rm -rf $folder
done
[ -n "$(find apt/lists -maxdepth 1 -name '*_*' -print -quit)" ] || rm -rf apt
chmod -R a+rwX .
