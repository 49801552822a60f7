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
cp "$bin"/libnccl-*-ncclrun.so "$stage/bin/"
for alias in "$bin"/*_perf*; do
	ln "$stage/bin/ncclrun" "$stage/bin/${alias##*/}"
done
go build -ldflags='-s -w' -o "$stage/bin/" ./scripts/versus
go build -tags mpi -ldflags='-s -w' -o "$stage/bin/examples/" ./examples/...

# A package has GPU tests if a test asks whether there is a GPU. Tests of the stand-in driver do not count.
# The packages start in the order of this list, so the one that takes longest is first.
echo test/e2e >"$stage/packages"
git grep --untracked -lE 'testenv\.(NeedGPU|OnGPU)' -- '*_test.go' ':!test/e2e' ':!*/standin*' |
	xargs dirname | sort -u >>"$stage/packages"
while read -r package; do
	echo "compiling the tests of $package"
	go test -c -vet=off -tags mpi -ldflags='-s -w' -o "$stage/$package/suite.test" "./$package"
done <"$stage/packages"

# The programs share most of their code. A dictionary large enough to span them all stores that code once.
tar -C "$stage" --sort=name -c . | xz --x86 --lzma2=preset=3,dict=256MiB >"$destination/suite.tar.xz"
install packaging/gpu-suite/run.sh "$destination/run"
du -h "$destination/suite.tar.xz"
