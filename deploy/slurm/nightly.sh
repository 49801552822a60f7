#!/bin/bash
# Checks the fleet, holds each part to its own past, and draws the result. The exit code is that of ncclrun compare.
# Run it from cron, in a folder that every node shares: see docs/guides/watch-nightly.md.
#
#   nightly.sh --nodes=56-64 [SBATCH OPTION]...
#
# srun-tcp.sbatch must be beside it. NCCLRUN_CHECK_OPTIONS has more options for the check.
# NCCLRUN_BIN names the program if it is not on PATH.
set -euo pipefail

ncclrun=${NCCLRUN_BIN:-ncclrun}
tonight=nights/check-$(date +%FT%H%M%S).json
read -ra options <<<"${NCCLRUN_CHECK_OPTIONS:-}"
mkdir -p nights

# The comparison repeats the check's own errors, and fails if the check left no file.
sbatch --wait --output=check.out "$@" "$(dirname "$0")/srun-tcp.sbatch" check \
	--json "$tonight" --prometheus ncclrun.prom "${options[@]}" || true
[[ -e $tonight ]] ||
	echo "nightly.sh: the check left no results. See check.out, unless its job was refused or missed --deadline." >&2

code=0
"$ncclrun" compare --history nights "$tonight" --exclude-file bad-hosts --reasons-file reasons || code=$?
"$ncclrun" report nights -o fleet.html
exit $code
