#!/usr/bin/env bash
# usage: pack.sh BIN DESTINATION
# Packs the programs in BIN, the examples and every package's GPU tests, to run where there is a GPU and no Go.
set -euo pipefail
bin=$(realpath "$1")
mkdir -p "$2"
destination=$(realpath "$2")
cd "$(dirname "$0")/../.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The sources go along, as tests read testdata, kernels and scripts from the tree.
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -C "$stage" -x
mkdir -p "$stage/bin/examples"
strip -o "$stage/bin/ncclrun" "$bin/ncclrun"
cp "$bin"/libnccl-tuner-*.so "$stage/bin/"
for alias in "$bin"/*_perf*; do ln "$stage/bin/ncclrun" "$stage/bin/${alias##*/}"; done
go build -ldflags='-s -w' -o "$stage/bin/" ./scripts/versus
go build -tags mpi -ldflags='-s -w' -o "$stage/bin/examples/" ./examples/...

{
	git grep --untracked -lE 'testenv\.(NeedGPU|OnGPU)' -- '*_test.go' | xargs -r dirname || true
	echo test/e2e
} | sort -u >"$stage/packages"
while read -r package; do
	echo "compiling the tests of $package"
	go test -c -vet=off -tags mpi -ldflags='-s -w' -o "$stage/$package/suite.test" "./$package"
done <"$stage/packages"

# The programs share most of their code, which a dictionary that spans them all finds.
tar -C "$stage" --sort=name -c . | xz --x86 --lzma2=preset=3,dict=256MiB >"$destination/suite.tar.xz"
install packaging/gpu-suite/run.sh "$destination/run"
du -h "$destination/suite.tar.xz"
