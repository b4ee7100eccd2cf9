#!/usr/bin/env bash
# Build the image without a Docker engine or a registry, using buildah and a base image from debootstrap.
# This requires root, Debian's buildah and debootstrap packages, and a self-contained python3, such as one
# installed by uv. That Python is copied into the base image, because Debian's is too old.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs

if ! buildah inspect --type image localhost/bayes-lab-base >/dev/null 2>&1; then
  root=$(mktemp -d)
  trap 'rm -rf "$root"' EXIT
  debootstrap --variant=minbase --include=ca-certificates,libsqlite3-0 bookworm "$root" >/dev/null
  rm -rf "$root"/var/cache/apt/archives/*.deb
  cp -a "$(python3 -c 'import sys; print(sys.base_prefix)')/." "$root/usr/local"
  base=$(buildah from scratch)
  buildah add --quiet "$base" "$root" /
  buildah commit --quiet --rm "$base" localhost/bayes-lab-base
fi

# The host's CA certificates and pip settings are mounted during the build, and are not stored in the image.
mounts=()
for path in /etc/ssl/certs /etc/pip.conf; do
  if [ -e "$path" ]; then mounts+=(--volume "$path:$path:ro"); fi
done
buildah build --quiet --format docker --pull-never "${mounts[@]}" \
  --build-arg BASE=localhost/bayes-lab-base --tag localhost/bayes-lab .
