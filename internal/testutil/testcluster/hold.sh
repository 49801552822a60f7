#!/bin/bash
# usage: hold NAME
# Runs in fresh namespaces, makes them the host NAME, and holds them until its input ends,
# which also happens when the test dies. Then it ends whatever still runs on the host.
set -eu
state=${0%/bin/*}

echo "$1" >/proc/sys/kernel/hostname
cat /proc/sys/kernel/random/uuid >"$state/etc/$1.boot_id"
mount --bind "$state/etc/$1.boot_id" /proc/sys/kernel/random/boot_id
mount --bind "$state/etc/hosts" /etc/hosts
mount -t tmpfs shm /dev/shm
mkdir -p "$state/tmp"
mount -t tmpfs tmp "$state/tmp"
echo $$ >"$state/etc/$1.pid"
echo ready

read -r || true

# A process may start another before it is killed, so this repeats until it finds none.
again=true
while $again; do
	again=false
	for process in /proc/[0-9]*; do
		if [[ $process != "/proc/$$" && $process/ns/net -ef /proc/$$/ns/net ]]; then
			kill -KILL "${process#/proc/}" 2>/dev/null || true
			again=true
		fi
	done
done
