#!/bin/bash
# usage: ssh [-FLAG]... HOST COMMAND...
# The cluster's remote shell. Like the real one, it passes on neither the environment nor the folder.
bin=${0%/*}
while [[ $1 == -* ]]; do shift; done
host=$1
shift
if [[ ! -e $bin/../etc/$host.pid ]]; then
	echo "ssh: Could not resolve hostname $host" >&2
	exit 255
fi
cd / || exit 255
environment=(HOME="$HOME" PATH="$bin:/usr/sbin:/usr/bin:/sbin:/bin" TMPDIR="${bin%/bin}/tmp")
exec env -i "${environment[@]}" "$bin/enter" "$host" sh -c "$*"
