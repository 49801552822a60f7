package nccllog

import "regexp"

// hints pair what NCCL 2.18 to 2.32 say with what to do about it.
var hints = []struct {
	sign string
	text string
}{
	{`(/dev/shm|shared memory).*No space left|failed to extend /dev/shm|creating shared memory segment`,
		"/dev/shm is too small or full: give the container 1 GiB or more (--shm-size=1g), or remove old files from it"},
	{`ibv_(reg_\w*mr\w*|create_(cq|qp)) failed[^;]*(Cannot allocate memory|Operation not permitted|Resource temporarily)|ibv_reg_mr failed(;|$)`,
		"The limit on locked memory is probably too low: set ulimit -l unlimited where the ranks start (--ulimit memlock=-1 for a container)"},
	{`(?i)no (socket |IP |usable listening )?interface found`,
		"No network interface fits: set NCCL_SOCKET_IFNAME to one that is up on every host; ncclrun doctor lists them"},
	{`Duplicate GPU detected|Multiple Ranks are using the same GPU`,
		"Two ranks have the same GPU: start no more ranks on a host than it has GPUs, and check CUDA_VISIBLE_DEVICES"},
	{`driver version is insufficient|unsupported toolchain|requires CUDA driver`,
		"The NVIDIA driver is too old for this NCCL: update it, or use an NCCL built for the CUDA version that nvidia-smi shows"},
	{`system not yet initialized|Fabric Manager`,
		"The NVSwitch fabric is not ready: start nvidia-fabricmanager, of the same version as the driver; if it was restarted, reset the GPUs"},
	{`Got completion .*with (error 12,|status=12 |status=IBV_WC_RETRY_EXC_ERR)`,
		"InfiniBand ran out of retries: the peer died or the path to it drops packets. Check that host and both ports (ibstat); on RoCE, check NCCL_IB_GID_INDEX and flow control"},
	{`ibv_modify_qp failed`,
		"Two RDMA ports cannot reach each other: choose connected ones with NCCL_IB_HCA; on RoCE, check NCCL_IB_GID_INDEX"},
	{`(?i)connect to .*(No route to host|unreachable|timed out)`,
		"The peer cannot be reached at that address: set NCCL_SOCKET_IFNAME to a network that all hosts share, and check the firewall"},
	{`(?i)Connection closed by remote peer|Connection reset by peer|connect to .*Connection refused`,
		"The peer ended or failed first: look for the cause there"},
	{`Failed to initialize any NET plugin|network \S+ not found`,
		"The network that NCCL_NET or NCCL_NET_PLUGIN asks for is not on this host: unset the variable, or see what ncclrun doctor says of RDMA"},
	{`MNNVL .* not working`, "NVLink between hosts needs IMEX: check that nvidia-imex runs and /dev/nvidia-caps-imex-channels is visible"},
}

// hintFor gives the first hint that fits, so those for causes come before those for symptoms.
func hintFor(text string) string {
	for _, hint := range hints {
		if regexp.MustCompile(hint.sign).MatchString(text) {
			return hint.text
		}
	}
	return ""
}
