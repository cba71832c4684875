# Points the package managers at the store of the reference's downloads, in which this file lies.
# While the file "recording" is there they fill the store. Afterwards they use it and stay offline.
if [ -z "${GRADEPROOF_DOWNLOADS-}" ]; then
    store=${BASH_SOURCE%/*}
    # A login shell resets the PATH, so each script reads this file again.
    export GRADEPROOF_DOWNLOADS=$store GRADEPROOF_BASH_ENV=${BASH_ENV-} BASH_ENV=$BASH_SOURCE
    "$store/stand-in"
    [ ! -d "$store/apt" ] || export APT_CONFIG=$store/apt/config
    [ ! -d "$store/uv" ] || export UV_CACHE_DIR=$store/uv UV_PYTHON_CACHE_DIR=$store/uv/pythons
    [ ! -d "$store/npm" ] || export npm_config_cache=$store/npm
    if [ -e "$store/recording" ]; then
        export PIP_LOG=$store/recording
    else
        [ ! -d "$store/pip" ] || export PIP_NO_INDEX=1 PIP_FIND_LINKS="$store/pip${PIP_FIND_LINKS:+ $PIP_FIND_LINKS}"
        [ ! -d "$store/uv" ] || export UV_OFFLINE=1
        [ ! -d "$store/npm" ] || export npm_config_offline=true
    fi
elif [ -r "${GRADEPROOF_BASH_ENV-}" ]; then
    . "$GRADEPROOF_BASH_ENV"
fi
[[ :$PATH: = *:"$GRADEPROOF_DOWNLOADS"/bin:* ]] || PATH=$GRADEPROOF_DOWNLOADS/bin:$PATH
