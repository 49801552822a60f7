#!/usr/bin/env bash
# usage: install.sh BIN PREFIX [NATIVE_BIN]
# Lays out the programs built in BIN, the manual and the shell completions under PREFIX.
# If BIN is for another architecture, the ncclrun in NATIVE_BIN prints the manual and the completions.
set -euo pipefail
umask 022
bin=$(realpath "$1")
native_bin=$(realpath "${3:-$1}")
mkdir -p "$2"
prefix=$(realpath "$2")
cd "$(dirname "$0")/.."

install -D "$bin/ncclrun" "$prefix/bin/ncclrun"
install -D -t "$prefix/lib" "$bin"/libnccl-*-ncclrun.so
install scripts/mpirun.sh "$prefix/bin/ncclrun-mpirun"
# Hard links, because DCGM resolves a symbolic one, and the program would not learn the name it was called by.
for alias in "$bin"/*_perf "$bin"/*_perf_mpi; do
	ln -f "$prefix/bin/ncclrun" "$prefix/bin/${alias##*/}"
done

# generate PATH ARGUMENT... saves what ncclrun prints.
generate() {
	mkdir -p "$(dirname "$prefix/share/$1")"
	"$native_bin/ncclrun" "${@:2}" >"$prefix/share/$1"
}
generate man/man1/ncclrun.1 manual
generate bash-completion/completions/ncclrun completion bash
generate zsh/site-functions/_ncclrun completion zsh
generate fish/vendor_completions.d/ncclrun.fish completion fish

mkdir -p "$prefix/share/doc/ncclrun"
cp -R --no-preserve=mode LICENSE NOTICE README.md CONTRIBUTING.md docs deploy examples "$prefix/share/doc/ncclrun"
chmod +x "$prefix"/share/doc/ncclrun/deploy/slurm/*.sh # slurmd runs these itself.
