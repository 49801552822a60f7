package collectives

import (
	"cmp"
	"math"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// CTAPolicy says how NCCL trades thread blocks (CTAs) against speed.
type CTAPolicy int

// The policies.
const (
	DefaultCTAs   CTAPolicy = iota // the fastest collectives
	EfficientCTAs                  // fewer CTAs where that costs little
	ZeroCTAs                       // copy engines, for collectives on windows that do not reduce (NCCL 2.28)
)

// Config is how a communicator is made. A zero field is left to NCCL; where 0 or false is itself a choice, the field is
// a pointer. NCCL's environment variables override these. Every rank must give the same Config.
type Config struct {
	// NonBlocking lets a context or Abort stop a call that is waiting for a peer. It costs a thread for each call.
	NonBlocking bool `json:"-"`
	// IDs is how many unique ids Connect spreads over the ranks. More than one speeds up large jobs (NCCL 2.23).
	IDs int `json:"ids,omitzero"`

	Name    string `json:"name,omitzero"`     // shown in NCCL's log and profiler (2.27)
	NetName string `json:"net_name,omitzero"` // "IB", "Socket", or a plugin's name

	MinCTAs     int        `json:"min_ctas,omitzero"`
	MaxCTAs     int        `json:"max_ctas,omitzero"`
	ClusterSize *int       `json:"cluster_size,omitzero"` // CTAs in a thread block cluster, 0 to 8
	CTAPolicy   *CTAPolicy `json:"cta_policy,omitzero"`   // 2.27
	NVLSCTAs    int        `json:"nvls_ctas,omitzero"`    // 2.27
	// NVLSHostMode has a bit for each use of NVLS to turn off: 1 the transport, 2 multimem in NCCL's kernels (2.32).
	NVLSHostMode *int `json:"nvls_host_mode,omitzero"`
	// HostCFTMode is 1 to enable, 2 to disable and 3 to fall back (2.31).
	HostCFTMode int `json:"host_cft_mode,omitzero"`

	TrafficClass       *int `json:"traffic_class,omitzero"`         // InfiniBand's service level or RoCE's type of service (2.26)
	CollNet            bool `json:"collnet,omitzero"`               // reduce in the network (2.27)
	ChannelsPerNetPeer int  `json:"channels_per_net_peer,omitzero"` // 2.28
	MaxP2PPeers        int  `json:"max_p2p_peers,omitzero"`         // most peers that a rank sends to or receives from at once (2.30)
	// NVLinkCentric schedules NCCL's kernels with a preference for NVLink (2.28).
	NVLinkCentric *bool `json:"nvlink_centric,omitzero"`

	SplitShare  bool `json:"split_share,omitzero"`  // communicators split from this one share its resources
	ShrinkShare bool `json:"shrink_share,omitzero"` // and so do those shrunk from it (2.27)

	// GraphUsage is 0 for no CUDA graphs, 1 for one, and 2 for several or for graphs mixed with plain calls (2.29).
	GraphUsage          *int  `json:"graph_usage,omitzero"`
	GraphStreamOrdering *bool `json:"graph_stream_ordering,omitzero"` // 2.30.5
	ImplicitLaunchOrder *bool `json:"implicit_launch_order,omitzero"` // order kernels across communicators (2.31)

	RMAContexts  *int `json:"rma_contexts,omitzero"`   // contexts for one-sided calls (2.29)
	RMASignals   int  `json:"rma_signals,omitzero"`    // signals in each (2.31)
	RMAEagerInit bool `json:"rma_eager_init,omitzero"` // set them up at init, not at first use (2.31)
}

// mostCTAs is the most channels that any release has. NCCL lowers a larger limit to its own.
const mostCTAs = 64

// Check reports a field that is out of range (ErrInvalid), or that the release would ignore (*VersionError).
func (c Config) Check(release Version) error {
	_, err := c.raw(release)
	return err
}

func (c Config) raw(release Version) (*nccl.Config, error) {
	const many = math.MaxInt32
	if c.MinCTAs > 0 {
		// NCCL refuses a minimum with no maximum.
		c.MaxCTAs = cmp.Or(c.MaxCTAs, max(c.MinCTAs, mostCTAs))
	}
	var blocking *int
	if c.NonBlocking {
		blocking = new(0)
	}
	raw := nccl.NewConfig(release)
	for _, s := range []struct {
		nccl.Setting
		value       *int
		least, most int
	}{
		{nccl.Blocking, blocking, 0, 1},
		{nccl.MinCTAs, unlessZero(c.MinCTAs), 1, many},
		{nccl.MaxCTAs, unlessZero(c.MaxCTAs), max(1, c.MinCTAs), many},
		{nccl.ClusterSize, c.ClusterSize, 0, 8},
		{nccl.CTAPolicy, (*int)(c.CTAPolicy), 0, int(EfficientCTAs | ZeroCTAs)},
		{nccl.NVLSCTAs, unlessZero(c.NVLSCTAs), 1, many},
		{nccl.NVLSHostMode, c.NVLSHostMode, 0, many},
		{nccl.HostCFTMode, unlessZero(c.HostCFTMode), 1, 3},
		{nccl.TrafficClass, c.TrafficClass, 0, 255},
		{nccl.CollNet, ifTrue(c.CollNet), 0, 1},
		{nccl.ChannelsPerNetPeer, unlessZero(c.ChannelsPerNetPeer), 1, mostCTAs},
		{nccl.MaxP2PPeers, unlessZero(c.MaxP2PPeers), 1, many},
		{nccl.NVLinkCentric, asInt(c.NVLinkCentric), 0, 1},
		{nccl.SplitShare, ifTrue(c.SplitShare), 0, 1},
		{nccl.ShrinkShare, ifTrue(c.ShrinkShare), 0, 1},
		{nccl.GraphUsage, c.GraphUsage, 0, 2},
		{nccl.GraphStreamOrdering, asInt(c.GraphStreamOrdering), 0, 1},
		{nccl.ImplicitLaunchOrder, asInt(c.ImplicitLaunchOrder), 0, 1},
		{nccl.RMAContexts, c.RMAContexts, 0, many},
		{nccl.RMASignals, unlessZero(c.RMASignals), 1, many},
		{nccl.RMAEagerInit, ifTrue(c.RMAEagerInit), 0, 1},
	} {
		if s.value == nil {
			continue
		}
		if *s.value < s.least || *s.value > s.most {
			return nil, invalid("the communicator setting %s is %d, and must be from %d to %d", s.Setting, *s.value, s.least, s.most)
		}
		if err := raw.Set(s.Setting, *s.value); err != nil {
			return nil, err
		}
	}
	return raw, cmp.Or(c.checkFeatures(release), raw.SetNames(c.NetName, c.Name))
}

func (c Config) checkFeatures(release Version) (err error) {
	if c.IDs < 0 {
		return invalid("%d unique ids", c.IDs)
	}
	if c.IDs > 1 {
		err = release.Require("init with several ids", 22300)
	}
	if c.CTAPolicy != nil && *c.CTAPolicy&ZeroCTAs != 0 {
		err = release.Require("the zero-CTA policy", 22800)
	}
	return err
}

func unlessZero(value int) *int {
	if value == 0 {
		return nil
	}
	return &value
}

func ifTrue(on bool) *int {
	if !on {
		return nil
	}
	return new(1)
}

func asInt(on *bool) *int {
	if on == nil {
		return nil
	}
	return cmp.Or(ifTrue(*on), new(0))
}
