#!/usr/bin/env bash
# usage: run [PATTERN] [GO TEST FLAG]...        for example: run 'gpu|e2e' -run AllReduce
#
# Runs the packed tests on the nccl back end, in the packages whose path matches PATTERN.
#   JOBS   packages at once (4)
#   LIMIT  seconds for each package (240)
#   LOGS   the folder for a log of each package, and all.log (logs, beside this script)
# It unpacks into tree, beside this script; the programs are in tree/bin.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
tree=$here/tree
logs=$(realpath -m "${LOGS:-$here/logs}")
limit=${LIMIT:-240}
pattern=.
[[ ${1:--} == -* ]] || { pattern=$1; shift; }
flags=(-test.parallel=4) # with many more jobs on one GPU, NCCL's start outlasts the fault tests' deadlines
for flag; do
	[[ ! $flag =~ ^--?((run|skip|count|short|v|bench|benchtime|benchmem|parallel|failfast|timeout|list|shuffle)(=.*)?)$ ]] ||
		flag=-test.${BASH_REMATCH[1]}
	flags+=("$flag")
done

sum=$(cksum <"$here/suite.tar.xz")
if [[ $(cat "$tree/.sum" 2>/dev/null) != "$sum" ]]; then
	rm -rf "$tree"
	mkdir "$tree"
	tar -C "$tree" -xf "$here/suite.tar.xz"
	echo "$sum" >"$tree/.sum"
fi
mapfile -t packages < <(grep -E -- "$pattern" "$tree/packages")
((${#packages[@]})) || { echo "no package matches '$pattern' among: $(xargs <"$tree/packages")" >&2; exit 255; }

unset CI # only the GPU is required here
export NCCLRUN_BACKEND=nccl NCCLRUN_BIN=$tree/bin/ncclrun NCCLRUN_EXAMPLES=$tree/bin/examples
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
mkdir -p "$logs"
log_of() { echo "$logs/${1//\//-}.log"; }

# Go's own limit comes first, as it prints where every goroutine stands.
run_package() {
	local status=0 started=$SECONDS
	env --chdir="$tree/$1" timeout --kill-after=5 $((limit + 10)) \
		./suite.test -test.v -test.timeout="${limit}s" "${flags[@]}" </dev/null >"$(log_of "$1")" 2>&1 || status=$?
	printf '\nexit %d after %d s\n' "$status" $((SECONDS - started)) >>"$(log_of "$1")"
}

for package in "${packages[@]}"; do
	while (($(jobs -rp | wc -l) >= ${JOBS:-4})); do wait -n || true; done
	run_package "$package" &
done
wait

status=0 summary=''
: >"$logs/all.log"
for package in "${packages[@]}"; do
	log=$(log_of "$package") verdict=ok
	{ echo "##### $package"; cat "$log"; } >>"$logs/all.log"
	ending=$(tail -n 1 "$log")
	if [[ $ending != 'exit 0 '* ]] || grep -qE '\.go:[0-9]+: needs a GPU' "$log"; then
		verdict=FAIL status=1
		echo "##### $package"
		grep -vE '^ *(=== |--- (PASS|SKIP))' "$log" | tail -n 25 | cut -c -200
	fi
	counts=$(awk '$1 == "---" { n[$2]++ } END { printf "%d passed, %d failed, %d skipped", n["PASS:"], n["FAIL:"], n["SKIP:"] }' "$log")
	summary+=$(printf '%-4s %-28s %s; %s' "$verdict" "$package" "$counts" "$ending")$'\n'
	summary+=$(awk '/^--- (FAIL|SKIP)/ { print "       " $2, $3 }' "$log")$'\n'
done
echo "##### summary; the logs are in $logs"
grep . <<<"$summary"
exit $status
