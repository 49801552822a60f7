#!/usr/bin/env bash
# Starts ncclrun under Open MPI or MPICH, with one rank for each GPU.
set -euo pipefail

usage() {
	cat <<END
usage: ${0##*/} [OPTION]... [--] [NCCLRUN ARGUMENT]...

  --hosts LIST        hosts, as a,b or a:8,b:4 (default: the SLURM allocation, or this machine)
  --hostfile FILE     a host to a line, as NAME, NAME:8 or NAME slots=8
  --per-host N        ranks on each host that has no count of its own (default: one for each GPU)
  --np N              ranks in all
  --env NAME[=VALUE]  pass on one more variable; NCCL_*, CUDA_* and library paths always are
  --mpi-arg ARG       one more argument for the launcher, which is \$MPIRUN or mpirun
  --program PATH      what to run (default: \$NCCLRUN_BIN or ncclrun)
  --count-gpus        print the number of GPUs visible here, and stop
  --dry-run           print the command, and stop

example: ${0##*/} --hosts gpu1,gpu2 all_reduce -b 8 -e 8G -f 2
END
}

readonly max_hostfile_bytes=1048576
readonly max_list_chars=120000 # Linux limits one argument to 128 KiB
readonly count_form='^0*([1-9][0-9]{0,5})$'

# The options.
host_list=''
hostfile=''
per_host=''
np=''
program=${NCCLRUN_BIN:-}
dry_run=false
extra_env=()
launcher_args=()
args=() # for ncclrun

# What the steps at the end of this file work out.
hosts=()
declare -A ranks=()    # by host; unset while a host has no count
declare -A mentions=() # how many times each host is listed
slots=''               # the launcher's list of HOST:RANKS
in_slurm=false
hydra=false # whether the launcher is MPICH's
launch=()   # the launcher's command

# die MESSAGE [CODE] exits with the code, or with that of bad usage.
die() {
	echo "${0##*/}: $1" >&2
	exit "${2:-255}"
}

# count WHAT TEXT prints TEXT as a number of ranks.
count() {
	[[ $2 =~ $count_form ]] || die "$1: '$2' is not a number of ranks: give 1 to 999999"
	echo "${BASH_REMATCH[1]}"
}

# parse_options ARGUMENT... reads this script's options. The first word that is not one starts ncclrun's arguments.
parse_options() {
	while (($#)); do
		case $1 in
		--hosts=* | --hostfile=* | --per-host=* | --np=* | --env=* | --mpi-arg=* | --program=*)
			# Split NAME=VALUE into two words, and go on to the next pattern.
			set -- "${1%%=*}" "${1#*=}" "${@:2}"
			;;&
		--hosts* | --hostfile* | --per-host* | --np* | -np | --env* | --mpi-arg* | --program*)
			[[ -n ${2:-} ]] || die "$1 needs a value"
			set_option "$1" "$2"
			shift
			;;
		--dry-run) dry_run=true ;;
		--count-gpus) count_gpus; exit ;;
		-h | --help) usage; exit ;;
		--) shift; break ;;
		*) break ;;
		esac
		shift
	done
	args=("$@")
}

set_option() {
	case $1 in
	--hosts) host_list=$2 ;;
	--hostfile) hostfile=$2 ;;
	--per-host) per_host=$(count "$1" "$2") ;;
	--np | -np) np=$(count "$1" "$2") ;;
	--program) program=$2 ;;
	--mpi-arg) launcher_args+=("$2") ;;
	--env) extra_env+=("$2") ;;
	*) die "unknown option $1: see --help" ;;
	esac
}

# ncclrun_option LONG [SHORT] prints the last value that ncclrun's arguments give that option.
ncclrun_option() {
	local arg value='' previous=''
	for arg in "${args[@]}"; do
		if [[ $previous == "$1" || $previous == "${2:-$1}" ]]; then
			value=$arg
		elif [[ $arg == "$1"=* ]]; then
			value=${arg#*=}
		elif [[ $# == 2 && $arg == "$2"?* ]]; then
			value=${arg#"$2"}
			value=${value#=}
		fi
		previous=$arg
	done
	echo "$value"
}

# count_gpus [HOST] counts the GPUs that a rank would see, here or there.
count_gpus() {
	local listing present visible=0 id ids via=()
	if (($#)); then via=(timeout 60 "${launch[@]}" "${launcher_args[@]}" -n 1 -host "$1"); fi
	listing=$("${via[@]}" sh -c 'nvidia-smi -L 2>/dev/null || true' </dev/null) ||
		die "could not start a process on ${1:-localhost} to count its GPUs: check that ssh reaches it" 1
	present=$(grep -c '^GPU ' <<<"$listing") || true

	if [[ -v CUDA_VISIBLE_DEVICES ]]; then
		IFS=, read -ra ids <<<"$CUDA_VISIBLE_DEVICES"
		for id in "${ids[@]}"; do
			[[ $id == *[0-9]* && $id != -* ]] || break # CUDA stops at the first bad entry
			visible=$((visible + 1))
		done
		present=$((visible < present ? visible : present))
	fi
	echo "$present"
}

# add_host WHERE NAME [RANKS] records one mention of a host. WHERE says where it was read, for messages.
add_host() {
	local name=$2
	if [[ -z ${mentions[$name]:-} ]]; then
		hosts+=("$name")
	elif [[ -n ${3:-}${ranks[$name]:-} ]]; then
		die "$1: $name is listed twice: list it once, with all its ranks"
	fi
	mentions[$name]=$((${mentions[$name]:-0} + 1))
	[[ -z ${3:-} ]] || ranks[$name]=$3
}

# add_line WHERE TEXT reads hosts separated by commas or semicolons, each with an optional count.
add_line() {
	local where=$1 text=${2%%#*} gap='[[:blank:],;]'
	local name='[A-Za-z0-9_][A-Za-z0-9_.@-]*' number='[0-9]+' equals='[[:blank:]]*=[[:blank:]]*'
	local its_count="((:[[:blank:]]*|$gap+(slots$equals)?)($number))?" # as in "a:8", "a 8" or "a slots=8"
	local max_slots="($gap+max[-_]slots$equals$number)?"               # allowed, and ignored
	local rest="[[:blank:]]*([,;]$gap*(.*))?"
	# Group 1 is the name, group 5 the count, and group 8 the hosts that follow.
	local entry="^($name)$its_count$max_slots$rest\$"

	[[ $text != *[* ]] || die "$where: write out the range in '$text', as \`scontrol show hostnames\` does"
	text=${text//[\"\']/}
	[[ $text =~ ^$gap*(.*)$ ]] && text=${BASH_REMATCH[1]}
	while [[ -n $text ]]; do
		# A number or the word "slots" is part of a count that has lost its host.
		if ! [[ $text =~ $entry ]] || [[ ${BASH_REMATCH[1]} != *[!0-9]* || ${BASH_REMATCH[1]} == slots ]]; then
			die "$where: cannot read '${text:0:80}': write a host to a line, as NAME, NAME:8 or NAME slots=8"
		fi
		local host=${BASH_REMATCH[1]} slots=${BASH_REMATCH[5]}
		text=${BASH_REMATCH[8]}
		[[ -z $slots || $slots == [1-9] ]] || slots=$(count "$where" "$slots")
		add_host "$where" "$host" "$slots"
	done
}

# read_hostfile accepts what editors and spreadsheets add: a byte order mark, no-break spaces and carriage returns.
read_hostfile() {
	local LC_ALL=C text line number=0
	[[ -r $hostfile && ! -d $hostfile ]] || die "cannot read the hostfile $hostfile"
	# read succeeds only if it meets a NUL byte or the limit.
	if IFS= read -r -d '' -n $((max_hostfile_bytes + 1)) text <"$hostfile"; then
		((${#text} <= max_hostfile_bytes)) || die "$hostfile is larger than 1 MiB: is it the hostfile?"
		die "$hostfile holds NUL bytes, as UTF-16 does: save it as UTF-8"
	fi
	while IFS= read -r line; do
		number=$((number + 1))
		add_line "$hostfile line $number" "$line"
	done < <(LC_ALL=C sed -E 's/\xef\xbb\xbf//g; s/\xc2\xa0/ /g; s/\r$//; s/\r/\n/g' <<<"$text")
}

# count_repeats gives a host that is listed N times N ranks, as a PBS node file means.
count_repeats() {
	local host once='' repeated=''
	for host in "${hosts[@]}"; do
		[[ -z ${ranks[$host]:-} ]] || continue
		if ((${mentions[$host]} > 1)); then
			repeated=$host
			ranks[$host]=${mentions[$host]}
		else
			once=$host
		fi
	done
	if [[ -n $repeated && -n $once ]]; then
		local times=${mentions[$repeated]}
		die "$repeated is listed $times times but $once once: drop the repeats, or give counts, as $repeated:$times"
	fi
}

# find_hosts fills hosts, and ranks for those that come with a count.
find_hosts() {
	local nodes
	[[ -z $host_list || -z $hostfile ]] || die "give --hosts or --hostfile, not both"
	[[ -z ${SLURM_JOB_NODELIST:-} ]] || in_slurm=true
	if [[ -n $host_list ]]; then
		add_line --hosts "${host_list//$'\n'/,}"
	elif [[ -n $hostfile ]]; then
		read_hostfile
	elif $in_slurm; then
		nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST") ||
			die "scontrol could not list the allocation: give --hosts" 1
		add_line "the allocation" "${nodes//$'\n'/,}"
	else
		add_host here localhost
	fi
	((${#hosts[@]})) || die "${hostfile:---hosts} names no host"
	count_repeats
}

# default_ranks HOST prints the ranks for each host that has no count. It asks HOST only if there is no GPU here.
# One host's count serves for all: a host that has lost a GPU must fail, not be given fewer ranks.
default_ranks() {
	local gpus threads per_thread backend
	gpus=${SLURM_GPUS_ON_NODE:-$(count_gpus)}
	backend=$(ncclrun_option --backend)
	if ((gpus == 0)) && [[ ${backend:-${NCCLRUN_BACKEND:-}} == host ]]; then
		echo "${SLURM_NTASKS_PER_NODE:-$((${#hosts[@]} == 1 ? 2 : 1))}"
		return
	fi
	if ((gpus == 0)) && [[ $1 != localhost ]]; then # this may be a login node
		if $dry_run; then
			die "there is no GPU here, and a dry run starts nothing on $1 to count those there: give --per-host N"
		fi
		gpus=$(count_gpus "$1") || exit
	fi
	((gpus > 0)) || die "nvidia-smi shows no GPU on $1: give --per-host N, or run with no GPU by --backend host" 5

	per_thread=$(ncclrun_option --ngpus -g)
	per_thread=$(count -g "${per_thread:-1}") || exit
	threads=$(ncclrun_option --nthreads -t)
	threads=$(count -t "${threads:-1}") || exit
	local per_process=$((per_thread * threads))
	((gpus % per_process == 0)) || die "$gpus GPUs do not divide into processes of $per_process: give --per-host N"
	echo $((gpus / per_process))
}

# place_ranks gives every host a count, and sets np and slots.
place_ranks() {
	local host uncounted=() total=0
	for host in "${hosts[@]}"; do
		if [[ -n ${ranks[$host]:-} ]]; then
			total=$((total + ${ranks[$host]}))
		else
			uncounted+=("$host")
		fi
	done
	if ((${#uncounted[@]})) && [[ -z $per_host$np ]]; then per_host=$(default_ranks "${uncounted[0]}"); fi

	# With no count for each host, the rest of --np is shared out evenly. The first hosts take the remainder.
	local i share spare=$((${np:-0} > total ? np - total : 0))
	for i in "${!uncounted[@]}"; do
		share=${per_host:-$((spare / ${#uncounted[@]} + (i < spare % ${#uncounted[@]})))}
		host=${uncounted[i]}
		ranks[$host]=$share
		total=$((total + share))
	done
	np=${np:-$total}
	((np <= total)) || die "--np $np is more than the $total ranks that the hosts are given"

	for host in "${hosts[@]}"; do
		((${ranks[$host]} == 0)) || slots+=${slots:+,}$host:${ranks[$host]}
	done
	((${#slots} <= max_list_chars)) ||
		die "the host list is over $max_list_chars characters: use short names, or call the launcher itself"
}

# find_program makes program a full path. If none was given, it looks near this script and then on PATH.
find_program() {
	local here candidate
	here=$(dirname "$(readlink -f "$0")")
	for candidate in "$here/../bin/ncclrun" "$here/ncclrun" ncclrun; do
		if [[ -z $program ]] && type -P "$candidate" >/dev/null; then program=$candidate; fi
	done
	candidate=$(type -P "${program:-ncclrun}") ||
		die "cannot run ${program:-ncclrun}: run \`make build\`, or give --program PATH" 1
	# Other hosts may have another PATH. Links stay unresolved, because the program acts on the name it is called by.
	program=$(realpath --no-symlinks "$candidate")
}

# find_launcher starts the launcher's command, with the flags that every job needs.
find_launcher() {
	local path
	path=$(type -P "${MPIRUN:-mpirun}") || die "${MPIRUN:-mpirun} is not on PATH: install Open MPI, or set MPIRUN" 1
	launch=("$path") # given its full path, Open MPI finds itself on the other hosts too
	# Open MPI's default can leave a rank and NCCL's threads one core. NCCL itself moves them near their GPU.
	[[ " ${launcher_args[*]}" == *-bind-to* ]] || launch+=(--bind-to none)
	if [[ $("$path" --version 2>&1) == *HYDRA* ]]; then
		hydra=true
		return
	fi
	((EUID != 0)) || launch+=(--allow-run-as-root)
	! $in_slurm || launch+=(--oversubscribe) # the allocation may count one task to a node
}

# withhold NAME keeps a variable that describes this host from the others, which MPICH would give it.
withhold() {
	if $hydra && ((${#hosts[@]} > 1)); then launch=(env -u "$1" "${launch[@]}"); fi
}

# pass_environment adds the flags that carry variables to the ranks.
pass_environment() {
	local setting name
	for name in $(compgen -e); do
		case $name in
		NCCL_HOSTID) withhold "$name" ;;
		CUDA_VISIBLE_DEVICES)
			# SLURM sets it node by node.
			if $in_slurm; then withhold "$name"; else extra_env+=("$name"); fi
			;;
		NCCL_* | NCCLRUN_* | CUDA_* | UCX_* | FI_* | OFI_NCCL_* | LD_LIBRARY_PATH | LD_PRELOAD) extra_env+=("$name") ;;
		esac
	done

	for setting in "${extra_env[@]}"; do
		name=${setting%%=*}
		[[ $name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || die "--env: '$name' is not a variable's name"
		[[ $setting == *=* || -v $name ]] || die "--env $name: it is not set; give --env $name=VALUE"
		# A value given with --env wins over the one in the environment.
		if [[ $setting != *=* && " ${extra_env[*]}" == *" $name="* ]]; then continue; fi
		if ! $hydra; then
			launch+=(-x "$setting")
		elif [[ $setting == *=* ]]; then # MPICH passes on the whole environment unasked
			launch+=(-genv "$name" "${setting#*=}")
		fi
	done
}

# print_command prints the launcher's command, quoted so that it can be pasted into a shell.
print_command() {
	local word words=()
	for word in "${launch[@]}"; do
		[[ $word =~ ^[A-Za-z0-9_.,:=@/+-]+$ ]] || word=${word@Q}
		words+=("$word")
	done
	echo "${words[*]}"
}

parse_options "$@"
find_hosts
find_program
find_launcher
place_ranks
pass_environment
launch+=(-n "$np" -host "$slots" "${launcher_args[@]}" "$program" "${args[@]}")
if $dry_run; then
	print_command
else
	exec "${launch[@]}"
fi
