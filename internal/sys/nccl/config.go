package nccl

// #include "types.h"
import "C"

import (
	"math"
	"sync"
)

// Setting is an integer field of ncclConfig_t.
type Setting struct {
	name  string
	since Version
	field func(*C.Config) *C.int
}

func (s Setting) String() string { return s.name }

// The settings, under the release that brought each.
var (
	Blocking            = Setting{"blocking", Oldest, func(c *C.Config) *C.int { return &c.blocking }}
	ClusterSize         = Setting{"cgaClusterSize", Oldest, func(c *C.Config) *C.int { return &c.cgaClusterSize }}
	MinCTAs             = Setting{"minCTAs", Oldest, func(c *C.Config) *C.int { return &c.minCTAs }}
	MaxCTAs             = Setting{"maxCTAs", Oldest, func(c *C.Config) *C.int { return &c.maxCTAs }}
	SplitShare          = Setting{"splitShare", Oldest, func(c *C.Config) *C.int { return &c.splitShare }}
	TrafficClass        = Setting{"trafficClass", 22600, func(c *C.Config) *C.int { return &c.trafficClass }}
	CollNet             = Setting{"collnetEnable", 22700, func(c *C.Config) *C.int { return &c.collnetEnable }}
	CTAPolicy           = Setting{"CTAPolicy", 22700, func(c *C.Config) *C.int { return &c.CTAPolicy }}
	ShrinkShare         = Setting{"shrinkShare", 22700, func(c *C.Config) *C.int { return &c.shrinkShare }}
	NVLSCTAs            = Setting{"nvlsCTAs", 22700, func(c *C.Config) *C.int { return &c.nvlsCTAs }}
	ChannelsPerNetPeer  = Setting{"nChannelsPerNetPeer", 22800, func(c *C.Config) *C.int { return &c.nChannelsPerNetPeer }}
	NVLinkCentric       = Setting{"nvlinkCentricSched", 22800, func(c *C.Config) *C.int { return &c.nvlinkCentricSched }}
	GraphUsage          = Setting{"graphUsageMode", 22900, func(c *C.Config) *C.int { return &c.graphUsageMode }}
	RMAContexts         = Setting{"numRmaCtx", 22900, func(c *C.Config) *C.int { return &c.numRmaCtx }}
	MaxP2PPeers         = Setting{"maxP2pPeers", 23000, func(c *C.Config) *C.int { return &c.maxP2pPeers }}
	GraphStreamOrdering = Setting{"graphStreamOrdering", 23005, func(c *C.Config) *C.int { return &c.graphStreamOrdering }}
	ImplicitLaunchOrder = Setting{"launchOrderImplicit", 23100, func(c *C.Config) *C.int { return &c.launchOrderImplicit }}
	RMASignals          = Setting{"numRmaSig", 23100, func(c *C.Config) *C.int { return &c.numRmaSig }}
	RMAEagerInit        = Setting{"rmaEagerInit", 23100, func(c *C.Config) *C.int { return &c.rmaEagerInit }}
	HostCFTMode         = Setting{"hostCftMode", 23100, func(c *C.Config) *C.int { return &c.hostCftMode }}
	NVLSHostMode        = Setting{"nvlsHostMode", 23200, func(c *C.Config) *C.int { return &c.nvlsHostMode }}
)

var settings = []Setting{
	Blocking, ClusterSize, MinCTAs, MaxCTAs, SplitShare, TrafficClass, CollNet, CTAPolicy, ShrinkShare, NVLSCTAs,
	ChannelsPerNetPeer, NVLinkCentric, GraphUsage, RMAContexts, MaxP2PPeers, GraphStreamOrdering, ImplicitLaunchOrder,
	RMASignals, RMAEagerInit, HostCFTMode, NVLSHostMode,
}

// Config is an ncclConfig_t for one release. It refuses what that release would silently ignore.
type Config struct {
	c      C.Config
	loaded Version
}

// NewConfig has nothing set.
func NewConfig(loaded Version) *Config {
	config := &Config{loaded: loaded}
	config.c.size, config.c.magic, config.c.version = C.sizeof_Config, C.CONFIG_MAGIC, C.uint(min(loaded, C.CONFIG_VERSION))
	for _, s := range settings {
		*s.field(&config.c) = math.MinInt32
	}
	return config
}

func (c *Config) Set(s Setting, value int) error {
	*s.field(&c.c) = C.int(value)
	return c.loaded.Require("the communicator setting "+s.name, s.since)
}

// SetNames names the network to use and the communicator. An empty name is unset.
func (c *Config) SetNames(net, comm string) error {
	c.c.netName, c.c.commName = lasting(net), lasting(comm)
	if comm == "" {
		return nil
	}
	return c.loaded.Require("the communicator setting commName", 22700)
}

func (c *Config) pointer() *C.Config {
	if c == nil {
		return nil
	}
	return &c.c
}

var names = struct {
	sync.Mutex
	kept map[string]*C.char
}{kept: map[string]*C.char{"": nil}}

// lasting gives a C string that is never freed: NCCL keeps the pointer, and hands it on to split communicators.
func lasting(name string) *C.char {
	names.Lock()
	defer names.Unlock()
	if _, known := names.kept[name]; !known {
		names.kept[name] = C.CString(name)
	}
	return names.kept[name]
}
