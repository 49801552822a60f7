#!/bin/bash
# usage: enter HOST COMMAND...
# Replaces itself with COMMAND, which runs in the namespaces of HOST and in the same folder.
read -r holder <"${0%/bin/*}/etc/$1.pid" || exit 255
shift
exec nsenter --target "$holder" --net --uts --ipc --mount env --chdir="$PWD" "$@"
