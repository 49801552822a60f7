#!/bin/bash
# usage: enter HOST COMMAND...
# Becomes COMMAND on HOST, in the same folder.
read -r holder <"${0%/bin/*}/etc/$1.pid" || exit 255
shift
exec nsenter --target "$holder" --net --uts --ipc --mount env --chdir="$PWD" "$@"
