# shellcheck shell=sh
# Succeeds if bubblewrap, whose path is $0, can make an overlay here.
# It replaces a lower layer's folder, which needs the tmpfs to hold extended attributes.
mkdir -p /scratch/test/lower/a/b /scratch/test/upper /scratch/test/work && cd /scratch/test &&
  "$0" --ro-bind / / --proc /proc --unshare-pid --unshare-net --overlay-src lower --overlay upper work /scratch \
    sh -c 'rm -r /scratch/a && mkdir /scratch/a'
