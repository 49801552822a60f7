package collectives

import (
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
	// NCCL_COMM_BLOCKING overrides it either way, and [Comm.NonBlocking] gives the outcome.
	NonBlocking bool `json:"-"`
	// IDs is how many unique ids Connect spreads over the ranks. More than one speeds up large jobs (NCCL 2.23).
	IDs int `json:"ids,omitzero"`

	// Name is shown in NCCL's log and profiler (2.27).
	Name string `json:"name,omitzero"`
	// NetName is "IB", "Socket", or a plugin's name.
	NetName string `json:"net_name,omitzero"`

	// MinCTAs and MaxCTAs bound the thread blocks of NCCL's kernels.
	MinCTAs int `json:"min_ctas,omitzero"`
	MaxCTAs int `json:"max_ctas,omitzero"`
	// ClusterSize is the CTAs in a thread block cluster, from 0 to 8.
	ClusterSize *int `json:"cluster_size,omitzero"`
	// CTAPolicy trades CTAs against speed (2.27).
	CTAPolicy *CTAPolicy `json:"cta_policy,omitzero"`
	// NVLSCTAs is the CTAs of the kernels that use NVLink SHARP (2.27).
	NVLSCTAs int `json:"nvls_ctas,omitzero"`
	// NVLSHostMode has a bit for each use of NVLS to turn off: 1 the transport, 2 multimem in NCCL's kernels (2.32).
	NVLSHostMode *int `json:"nvls_host_mode,omitzero"`
	// HostCFTMode is 1 to enable, 2 to disable and 3 to fall back (2.31).
	HostCFTMode int `json:"host_cft_mode,omitzero"`

	// TrafficClass is InfiniBand's service level or RoCE's type of service (2.26).
	TrafficClass *int `json:"traffic_class,omitzero"`
	// CollNet reduces in the network (2.27).
	CollNet bool `json:"collnet,omitzero"`
	// ChannelsPerNetPeer is the channels to each peer on another host (2.28).
	ChannelsPerNetPeer int `json:"channels_per_net_peer,omitzero"`
	// MaxP2PPeers is the most peers that a rank sends to or receives from at once (2.30).
	MaxP2PPeers int `json:"max_p2p_peers,omitzero"`
	// NVLinkCentric schedules NCCL's kernels with a preference for NVLink (2.28).
	NVLinkCentric *bool `json:"nvlink_centric,omitzero"`

	// SplitShare has the communicators that are split from this one share its resources.
	SplitShare bool `json:"split_share,omitzero"`
	// ShrinkShare does the same for those that are shrunk from it (2.27).
	ShrinkShare bool `json:"shrink_share,omitzero"`

	// GraphUsage is 0 for no CUDA graphs, 1 for one, and 2 for several or for graphs mixed with plain calls (2.29).
	GraphUsage *int `json:"graph_usage,omitzero"`
	// GraphStreamOrdering is NCCL's graphStreamOrdering (2.30.5).
	GraphStreamOrdering *bool `json:"graph_stream_ordering,omitzero"`
	// ImplicitLaunchOrder orders kernels across communicators (2.31).
	ImplicitLaunchOrder *bool `json:"implicit_launch_order,omitzero"`

	// RMAContexts is the number of contexts for one-sided calls (2.29).
	RMAContexts *int `json:"rma_contexts,omitzero"`
	// RMASignals is the number of signals in each (2.31).
	RMASignals int `json:"rma_signals,omitzero"`
	// RMAEagerInit sets them up at init, not at first use (2.31).
	RMAEagerInit bool `json:"rma_eager_init,omitzero"`
}

// mostCTAs is the most channels that any release has. NCCL lowers a larger limit to its own.
const mostCTAs = 64

// Check reports a field that is out of range (ErrInvalid), or that the release would ignore (*VersionError).
func (c Config) Check(release Version) error {
	_, err := c.raw(release)
	return err
}

// raw checks the Config, and gives the ncclConfig_t for it.
func (c Config) raw(release Version) (*nccl.Config, error) {
	raw := nccl.NewConfig(nccl.Version(release))
	for _, s := range c.settings() {
		if s.value == nil {
			continue
		}
		if *s.value < s.least || *s.value > s.most {
			const format = "the communicator setting %s is %d, and must be from %d to %d"
			return nil, invalid(format, s.name, *s.value, s.least, s.most)
		}
		if err := raw.Set(s.name, *s.value); err != nil {
			return nil, publicError(err)
		}
	}

	if err := c.checkFeatures(release); err != nil {
		return nil, err
	}
	if err := raw.SetNames(c.NetName, c.Name); err != nil {
		return nil, publicError(err)
	}
	return raw, nil
}

// setting is an integer field of ncclConfig_t, with its value and the range that is allowed.
type setting struct {
	name        nccl.Setting
	value       *int // nil leaves it to NCCL
	least, most int
}

func (c Config) settings() []setting {
	const many = math.MaxInt32
	if c.MinCTAs > 0 && c.MaxCTAs == 0 {
		c.MaxCTAs = max(c.MinCTAs, mostCTAs) // NCCL refuses a minimum with no maximum.
	}
	var blocking *int
	if c.NonBlocking {
		blocking = new(0)
	}

	return []setting{
		{name: nccl.Blocking, value: blocking, least: 0, most: 1},
		{name: nccl.MinCTAs, value: unlessZero(c.MinCTAs), least: 1, most: many},
		{name: nccl.MaxCTAs, value: unlessZero(c.MaxCTAs), least: max(1, c.MinCTAs), most: many},
		{name: nccl.ClusterSize, value: c.ClusterSize, least: 0, most: 8},
		{name: nccl.CTAPolicy, value: (*int)(c.CTAPolicy), least: 0, most: int(EfficientCTAs | ZeroCTAs)},
		{name: nccl.NVLSCTAs, value: unlessZero(c.NVLSCTAs), least: 1, most: many},
		{name: nccl.NVLSHostMode, value: c.NVLSHostMode, least: 0, most: many},
		{name: nccl.HostCFTMode, value: unlessZero(c.HostCFTMode), least: 1, most: 3},
		{name: nccl.TrafficClass, value: c.TrafficClass, least: 0, most: 255},
		{name: nccl.CollNet, value: ifTrue(c.CollNet), least: 0, most: 1},
		{name: nccl.ChannelsPerNetPeer, value: unlessZero(c.ChannelsPerNetPeer), least: 1, most: mostCTAs},
		{name: nccl.MaxP2PPeers, value: unlessZero(c.MaxP2PPeers), least: 1, most: many},
		{name: nccl.NVLinkCentric, value: boolAsInt(c.NVLinkCentric), least: 0, most: 1},
		{name: nccl.SplitShare, value: ifTrue(c.SplitShare), least: 0, most: 1},
		{name: nccl.ShrinkShare, value: ifTrue(c.ShrinkShare), least: 0, most: 1},
		{name: nccl.GraphUsage, value: c.GraphUsage, least: 0, most: 2},
		{name: nccl.GraphStreamOrdering, value: boolAsInt(c.GraphStreamOrdering), least: 0, most: 1},
		{name: nccl.ImplicitLaunchOrder, value: boolAsInt(c.ImplicitLaunchOrder), least: 0, most: 1},
		{name: nccl.RMAContexts, value: c.RMAContexts, least: 0, most: many},
		{name: nccl.RMASignals, value: unlessZero(c.RMASignals), least: 1, most: many},
		{name: nccl.RMAEagerInit, value: ifTrue(c.RMAEagerInit), least: 0, most: 1},
	}
}

// checkFeatures checks what the range of a single setting does not cover.
func (c Config) checkFeatures(release Version) error {
	switch {
	case c.IDs < 0:
		return invalid("%d unique ids", c.IDs)
	case c.CTAPolicy != nil && *c.CTAPolicy&ZeroCTAs != 0:
		return release.Require("the zero-CTA policy", 22800) // A release that has this takes several ids too.
	case c.IDs > 1:
		return release.Require("init with several ids", 22300)
	}
	return nil
}

// unlessZero gives the value to set, or nil for 0.
func unlessZero(value int) *int {
	if value == 0 {
		return nil
	}
	return &value
}

// ifTrue gives 1 to set, or nil for false.
func ifTrue(on bool) *int {
	if !on {
		return nil
	}
	return new(1)
}

// boolAsInt gives 1 or 0 to set, or nil for nil.
func boolAsInt(on *bool) *int {
	switch {
	case on == nil:
		return nil
	case *on:
		return new(1)
	}
	return new(0)
}
