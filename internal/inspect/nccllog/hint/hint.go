// Package hint says what to do about NCCL's errors. It is apart from nccllog so that a reader of logs needs no cgo.
package hint

import (
	"regexp"
	"sync"
)

// hints pair what NCCL 2.18 to 2.32 say with what to do about it. The first that matches is given, so those for causes
// come before those for symptoms.
var hints = []struct {
	pattern string
	advice  string
}{
	{
		pattern: `(/dev/shm|shared memory).*No space left|failed to extend /dev/shm|creating shared memory segment`,
		advice: "/dev/shm is too small or full: " +
			"give the container 1 GiB or more (--shm-size=1g), or remove old files from it",
	},
	{
		pattern: `ibv_(reg_\w*mr\w*|create_(cq|qp)) failed[^;]*` +
			`(Cannot allocate memory|Operation not permitted|Resource temporarily)|ibv_reg_mr failed(;|$)`,
		advice: "The limit on locked memory is probably too low: " +
			"set ulimit -l unlimited where the ranks start (--ulimit memlock=-1 for a container)",
	},
	{
		pattern: `(?i)no (socket |IP |usable listening )?interface found`,
		advice: "No network interface fits: set NCCL_SOCKET_IFNAME to one that is up on every host; " +
			"ncclrun doctor lists them",
	},
	{
		pattern: `Duplicate GPU detected|Multiple Ranks are using the same GPU`,
		advice: "Two ranks have the same GPU: " +
			"start no more ranks on a host than it has GPUs, and check CUDA_VISIBLE_DEVICES",
	},
	{
		pattern: `driver version is insufficient|unsupported toolchain|requires CUDA driver`,
		advice: "The NVIDIA driver is too old for this NCCL: " +
			"update it, or use an NCCL built for the CUDA version that nvidia-smi shows",
	},
	{
		pattern: `system not yet initialized|Fabric Manager`,
		advice: "The NVSwitch fabric is not ready: start nvidia-fabricmanager, of the same version as the driver; " +
			"if it was restarted, reset the GPUs",
	},
	{
		pattern: `message truncated : receiving|collective mismatch error`,
		advice: "Two ranks disagree on a transfer's size: " +
			"give all ranks the same collectives and sizes, and the same NCCL_PROTO, NCCL_ALGO and NCCL_BUFFSIZE",
	},
	{
		pattern: `Message truncated : received|Mismatched NCCL version|Bootstrap Root : mismatch in`,
		advice: "The ranks disagree as they set up a communicator: " +
			"give all the same release of NCCL, the same NCCL_ variables, and the same number of ranks",
	},
	{
		pattern: `Got completion .*with (error 12,|status=12 |status=IBV_WC_RETRY_EXC_ERR)`,
		advice: "InfiniBand ran out of retries: the peer died or the path to it drops packets. " +
			"Check that host and both ports (ibstat); on RoCE, check NCCL_IB_GID_INDEX and flow control",
	},
	{
		pattern: `ibv_modify_qp failed`,
		advice: "Two RDMA ports cannot reach each other: choose connected ones with NCCL_IB_HCA; " +
			"on RoCE, check NCCL_IB_GID_INDEX",
	},
	{
		pattern: `(?i)connect to .*(No route to host|unreachable|timed out)`,
		advice: "The peer cannot be reached at that address: " +
			"set NCCL_SOCKET_IFNAME to a network that all hosts share, and check the firewall",
	},
	{
		pattern: `(?i)Connection closed by remote peer|Connection reset by peer|connect to .*Connection refused`,
		advice:  "The peer ended or failed first: look for the cause there",
	},
	{
		pattern: `Failed to initialize any NET plugin|network \S+ not found`,
		advice: "The network that NCCL_NET or NCCL_NET_PLUGIN asks for is not on this host: " +
			"unset the variable, or see what ncclrun doctor says of RDMA",
	},
	{
		pattern: `MNNVL .* not working`,
		advice: "NVLink between hosts needs IMEX: " +
			"check that nvidia-imex runs and /dev/nvidia-caps-imex-channels is visible",
	},
}

// patterns are compiled at their first use, so that a run in which nothing fails does not pay for them.
var patterns = sync.OnceValue(func() []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(hints))
	for i, hint := range hints {
		compiled[i] = regexp.MustCompile(hint.pattern)
	}
	return compiled
})

// For gives the advice for a failure's text, with no full stop, or "".
func For(text string) string {
	for i, pattern := range patterns() {
		if pattern.MatchString(text) {
			return hints[i].advice
		}
	}
	return ""
}
