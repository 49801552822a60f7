package nccl

/*
#include <stdlib.h>
#include "shim.h"
#include "device.h"

static int queryProperties(Target t, Properties *out) { return CALL(ncclCommQueryProperties, COMM, out); }
static Team teamLSA(Target t) { return CALL(ncclTeamLsa, COMM); }
static int createDevComm(Target t, void *requirements, void *out) {
  return CALL(ncclDevCommCreate, COMM, requirements, out);
}
static int destroyDevComm(Target t, void *devComm) { return CALL(ncclDevCommDestroy, COMM, devComm); }
*/
import "C"

import (
	"cmp"
	"unsafe"
)

// DevCommCreate is the function whose presence shows that a release has the device API.
var DevCommCreate = declare("ncclDevCommCreate", "the device API", 22800)

var (
	devCommDestroy      = declare("ncclDevCommDestroy", "the device API", 22800)
	teamLSA             = declare("ncclTeamLsa", "the device API", 22800)
	commQueryProperties = declare("ncclCommQueryProperties", "asking what a communicator supports", 22900)
)

// The releases at which the device API changed.
const (
	FirstGIN          Version = 22807
	FirstVersioned    Version = 22900 // From here on, a library runs LSA and multimem kernels of older headers.
	FirstGINReach     Version = 22907
	FirstWorldBarrier Version = 23000
)

// Properties is what a communicator supports.
type Properties struct{ DeviceAPI, Multimem, GIN, RailGIN bool }

// Properties asks NCCL what the communicator supports.
func (c *Comm) Properties() (Properties, error) {
	p := C.Properties{
		size:    C.sizeof_Properties,
		magic:   C.CONFIG_MAGIC,
		version: C.uint(min(c.Version, C.DEVICE_STRUCTS_VERSION)),
	}
	err := c.call(commQueryProperties, func(t C.Target) C.int { return C.queryProperties(t, &p) })
	return Properties{
		DeviceAPI: bool(p.deviceApiSupport),
		Multimem:  bool(p.multimemSupport),
		GIN:       p.ginType != 0 || p.oldGinType != 0,
		RailGIN:   p.railedGinType != 0,
	}, err
}

// LSATeam places this rank among those that can load from and store to its windows.
func (c *Comm) LSATeam() (rank, size int, err error) {
	err = c.call(teamLSA, func(t C.Target) C.int {
		team := C.teamLSA(t)
		rank, size = int(team.rank), int(team.nRanks)
		return 0
	})
	return rank, size, err
}

// Requirements is what a device communicator is asked for.
type Requirements struct {
	Multimem, GIN, RailOnly                               bool
	LSABarriers, Barriers, RailBarriers, WorldGINBarriers int
	GINContexts, GINSignals, GINCounters                  int
}

// encode gives the bytes of an ncclDevCommRequirements, as the headers of the given release lay it out.
func (r Requirements) encode(headers Version) []byte {
	c := C.Requirements{
		size:                     C.sizeof_Requirements,
		magic:                    C.CONFIG_MAGIC,
		version:                  C.uint(headers),
		lsaMultimem:              C.bool(r.Multimem),
		barrierCount:             C.int(r.Barriers),
		lsaBarrierCount:          C.int(r.LSABarriers),
		railGinBarrierCount:      C.int(r.RailBarriers),
		worldGinBarrierCount:     C.int(r.WorldGINBarriers),
		ginContextCount:          C.int(cmp.Or(r.GINContexts, C.DEFAULT_GIN_CONTEXTS)),
		ginSignalCount:           C.int(r.GINSignals),
		ginCounterCount:          C.int(r.GINCounters),
		ginTrafficClass:          unset,
		ginStrongSignalsRequired: true,
		ginVaSignalsRequired:     true,
	}

	switch {
	case headers < FirstGINReach:
		c.ginForceEnable = C.bool(r.GIN)
	case r.RailOnly:
		c.ginConnectionType = C.GIN_RAIL
	case r.GIN:
		c.ginConnectionType = C.GIN_FULL
	}
	if headers < FirstGIN {
		c.barrierCount = c.lsaBarrierCount // Those releases have lsaBarrierCount at this offset, as their last field.
	}

	// The struct of an older release ends earlier, and that of 2.28 has no size, magic or version at its start.
	switch {
	case headers < FirstGINReach:
		c.size = C.size_t(unsafe.Offsetof(c.ginConnectionType))
	case headers < FirstWorldBarrier:
		c.size = C.size_t(unsafe.Offsetof(c.ginTrafficClass))
	}
	encoded := C.GoBytes(unsafe.Pointer(&c), C.int(c.size))
	if headers < FirstVersioned {
		return encoded[unsafe.Offsetof(c.resourceRequirementsList):]
	}
	return encoded
}

// MaxDevCommBytes is the most that a kernel's parameters can take, and so more than any ncclDevComm does.
const MaxDevCommBytes = 4096

// DevComm is an ncclDevComm. It is C memory, because NCCL may fill it in after the call has returned.
type DevComm struct{ memory unsafe.Pointer }

// NewDevComm gives zeroed memory for an ncclDevComm of any release.
func NewDevComm() DevComm { return DevComm{memory: C.calloc(1, MaxDevCommBytes)} }

// Bytes copies its first n bytes.
func (d DevComm) Bytes(n int) []byte { return C.GoBytes(d.memory, C.int(n)) }

// Free frees the memory, but not what NCCL has set up for it.
func (d DevComm) Free() { C.free(d.memory) }

// CreateDevComm starts filling in out, for kernels compiled against these headers.
func (c *Comm) CreateDevComm(r Requirements, headers Version, out DevComm) error {
	// NCCL 2.29 copies a whole struct of its own size, whatever the size field says, so the struct is padded.
	encoded := C.CBytes(append(r.encode(headers), make([]byte, C.sizeof_Requirements)...))
	defer C.free(encoded)
	return c.call(DevCommCreate, func(t C.Target) C.int { return C.createDevComm(t, encoded, out.memory) })
}

// DestroyDevComm releases what NCCL set up for a device communicator, given its Bytes.
func (c *Comm) DestroyDevComm(encoded []byte) error {
	d := NewDevComm()
	defer d.Free()
	copy(unsafe.Slice((*byte)(d.memory), MaxDevCommBytes), encoded)
	return c.call(devCommDestroy, func(t C.Target) C.int { return C.destroyDevComm(t, d.memory) })
}
