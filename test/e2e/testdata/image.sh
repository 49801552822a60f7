#!/usr/bin/env bash
# usage: image.sh SYSTEM_TAR
# Builds the Dockerfile in ./src and runs a job in the image. It needs no registry and no container engine: the base
# images are made from SYSTEM_TAR and from this machine's Go.
set -euo pipefail
export BUILDAH_ISOLATION=chroot
buildah=(buildah --root "$PWD/store" --runroot "$PWD/run" --storage-driver vfs)

# base_image NAME SOURCE DESTINATION makes the image localhost/NAME, which holds only SOURCE.
base_image() {
	"${buildah[@]}" from --name "$1" scratch >/dev/null
	"${buildah[@]}" add -q "$1" "$2" "$3"
	"${buildah[@]}" commit -q --rm "$1" "localhost/$1"
}

go_root=$(go env GOROOT)
base_image base "$1" /
base_image go "$go_root" /usr/local/go

go -C src mod vendor
cache=$(go env GOCACHE)/image
mkdir -p "$cache"
"${buildah[@]}" build -q --pull-never -v "$cache:/root/.cache" \
	--build-arg BASE_IMAGE=localhost/base --build-arg GO_IMAGE=localhost/go -t ncclrun src
"${buildah[@]}" from -q --pull-never --name job ncclrun

# The job's only network is loopback.
# shellcheck disable=SC2016 # the shell in the image expands it
unshare --net sh -ec 'ip link set lo up; exec "$@"' sh "${buildah[@]}" run job -- sh -ec '
	id -u
	echo "paths: $PATH $LD_LIBRARY_PATH"
	ncclrun-mpirun --np 4 all --backend host -e 64K -n 2
	mkdir -p ~/.ssh
	ssh-keygen -q -N "" -f ~/.ssh/id_rsa
	/usr/sbin/sshd -t
	echo sshd is ready'
