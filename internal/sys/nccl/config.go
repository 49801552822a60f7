package nccl

// #include "types.h"
import "C"

import (
	"math"
	"sync"
	"unsafe"
)

// Setting is an integer field of ncclConfig_t.
type Setting struct {
	name   string
	since  Version
	offset uintptr
}

func (s Setting) String() string { return s.name }

// layout serves only to name the offsets of the fields.
var layout C.Config

// The settings, each with the release that brought it.
var (
	Blocking            = setting("blocking", Oldest, unsafe.Offsetof(layout.blocking))
	ClusterSize         = setting("cgaClusterSize", Oldest, unsafe.Offsetof(layout.cgaClusterSize))
	MinCTAs             = setting("minCTAs", Oldest, unsafe.Offsetof(layout.minCTAs))
	MaxCTAs             = setting("maxCTAs", Oldest, unsafe.Offsetof(layout.maxCTAs))
	SplitShare          = setting("splitShare", Oldest, unsafe.Offsetof(layout.splitShare))
	TrafficClass        = setting("trafficClass", 22600, unsafe.Offsetof(layout.trafficClass))
	CollNet             = setting("collnetEnable", 22700, unsafe.Offsetof(layout.collnetEnable))
	CTAPolicy           = setting("CTAPolicy", 22700, unsafe.Offsetof(layout.CTAPolicy))
	ShrinkShare         = setting("shrinkShare", 22700, unsafe.Offsetof(layout.shrinkShare))
	NVLSCTAs            = setting("nvlsCTAs", 22700, unsafe.Offsetof(layout.nvlsCTAs))
	ChannelsPerNetPeer  = setting("nChannelsPerNetPeer", 22800, unsafe.Offsetof(layout.nChannelsPerNetPeer))
	NVLinkCentric       = setting("nvlinkCentricSched", 22800, unsafe.Offsetof(layout.nvlinkCentricSched))
	GraphUsage          = setting("graphUsageMode", 22900, unsafe.Offsetof(layout.graphUsageMode))
	RMAContexts         = setting("numRmaCtx", 22900, unsafe.Offsetof(layout.numRmaCtx))
	MaxP2PPeers         = setting("maxP2pPeers", 23000, unsafe.Offsetof(layout.maxP2pPeers))
	GraphStreamOrdering = setting("graphStreamOrdering", 23005, unsafe.Offsetof(layout.graphStreamOrdering))
	ImplicitLaunchOrder = setting("launchOrderImplicit", 23100, unsafe.Offsetof(layout.launchOrderImplicit))
	RMASignals          = setting("numRmaSig", 23100, unsafe.Offsetof(layout.numRmaSig))
	RMAEagerInit        = setting("rmaEagerInit", 23100, unsafe.Offsetof(layout.rmaEagerInit))
	HostCFTMode         = setting("hostCftMode", 23100, unsafe.Offsetof(layout.hostCftMode))
	NVLSHostMode        = setting("nvlsHostMode", 23200, unsafe.Offsetof(layout.nvlsHostMode))
)

// settings lists them all. It does not change once the package is initialized.
var settings []Setting

// setting adds a field to the list. Only the initializers of package-level variables may call it.
func setting(name string, since Version, offset uintptr) Setting {
	s := Setting{name: name, since: since, offset: offset}
	settings = append(settings, s)
	return s
}

// unset is NCCL_CONFIG_UNDEF_INT, which leaves a field to NCCL.
const unset = math.MinInt32

// Config is an ncclConfig_t for one release. It refuses what that release would silently ignore.
type Config struct {
	raw    C.Config
	loaded Version
}

// NewConfig gives a Config for the loaded release, with nothing set.
func NewConfig(loaded Version) *Config {
	config := &Config{
		raw: C.Config{
			size:    C.sizeof_Config,
			magic:   C.CONFIG_MAGIC,
			version: C.uint(min(loaded, C.CONFIG_VERSION)),
		},
		loaded: loaded,
	}
	for _, s := range settings {
		*config.field(s) = unset
	}
	return config
}

func (c *Config) field(s Setting) *C.int {
	return (*C.int)(unsafe.Add(unsafe.Pointer(&c.raw), s.offset))
}

// Set sets a field, and gives a *VersionError if the release does not have it.
func (c *Config) Set(s Setting, value int) error {
	*c.field(s) = C.int(value)
	return c.loaded.Require("the communicator setting "+s.name, s.since)
}

// SetNames names the network to use and the communicator. An empty name is left unset.
func (c *Config) SetNames(net, comm string) error {
	c.raw.netName = permanentString(net)
	c.raw.commName = permanentString(comm)
	if comm == "" {
		return nil
	}
	return c.loaded.Require("the communicator setting commName", 22700)
}

// pointer is what NCCL takes, which is NULL for a nil Config.
func (c *Config) pointer() *C.Config {
	if c == nil {
		return nil
	}
	return &c.raw
}

// permanentStrings holds one C copy of each name, so that making communicators again and again leaks nothing more.
var permanentStrings = struct {
	sync.Mutex
	byText map[string]*C.char
}{byText: map[string]*C.char{"": nil}}

// permanentString gives a C string that is never freed: NCCL keeps the pointer, and hands it on to split
// communicators.
func permanentString(text string) *C.char {
	permanentStrings.Lock()
	defer permanentStrings.Unlock()
	if _, known := permanentStrings.byText[text]; !known {
		permanentStrings.byText[text] = C.CString(text)
	}
	return permanentStrings.byText[text]
}
