package nccl

/*
#include <stdlib.h>
#include "shim.h"
#include "device.h"

static int queryProperties(Target t, Properties *out) { return CALL(ncclCommQueryProperties, COMM, out); }
static Team teamLSA(Target t) { return CALL(ncclTeamLsa, COMM); }
static int createDevComm(Target t, void *requirements, void *out) { return CALL(ncclDevCommCreate, COMM, requirements, out); }
static int destroyDevComm(Target t, void *devComm) { return CALL(ncclDevCommDestroy, COMM, devComm); }
*/
import "C"

import (
	"cmp"
	"math"
	"unsafe"
)

// DevCommCreate is the device API's way in.
var DevCommCreate = declare("ncclDevCommCreate", "the device API", 22800)

var (
	devCommDestroy      = declare("ncclDevCommDestroy", "the device API", 22800)
	teamLSA             = declare("ncclTeamLsa", "the device API", 22800)
	commQueryProperties = declare("ncclCommQueryProperties", "asking what a communicator supports", 22900)
)

// The releases at which the device API changed.
const (
	FirstGIN          Version = 22807
	FirstVersioned    Version = 22900 // from here on a library serves LSA and multimem kernels of older headers
	FirstGINReach     Version = 22907
	FirstWorldBarrier Version = 23000
)

// Properties is what a communicator supports.
type Properties struct{ DeviceAPI, Multimem, GIN, RailGIN bool }

func (c *Comm) Properties() (Properties, error) {
	p := C.Properties{size: C.sizeof_Properties, magic: C.CONFIG_MAGIC, version: C.uint(min(c.Version, C.DEVICE_STRUCTS_VERSION))}
	err := c.call(commQueryProperties, func(t C.Target) C.int { return C.queryProperties(t, &p) })
	return Properties{
		DeviceAPI: bool(p.deviceApiSupport), Multimem: bool(p.multimemSupport),
		GIN: p.ginType != 0 || p.oldGinType != 0, RailGIN: p.railedGinType != 0,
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

// encode lays the requirements out as these headers do.
func (r Requirements) encode(headers Version) []byte {
	c := C.Requirements{
		size: C.sizeof_Requirements, magic: C.CONFIG_MAGIC, version: C.uint(headers), lsaMultimem: C.bool(r.Multimem),
		barrierCount: C.int(r.Barriers), lsaBarrierCount: C.int(r.LSABarriers),
		railGinBarrierCount: C.int(r.RailBarriers), worldGinBarrierCount: C.int(r.WorldGINBarriers),
		ginContextCount: C.int(cmp.Or(r.GINContexts, C.DEFAULT_GIN_CONTEXTS)),
		ginSignalCount:  C.int(r.GINSignals), ginCounterCount: C.int(r.GINCounters),
		ginTrafficClass: math.MinInt32, ginStrongSignalsRequired: true, ginVaSignalsRequired: true,
	}
	switch {
	case headers < FirstGINReach:
		c.size, c.ginForceEnable = C.size_t(unsafe.Offsetof(c.ginConnectionType)), C.bool(r.GIN)
	case r.RailOnly:
		c.ginConnectionType = C.GIN_RAIL
	case r.GIN:
		c.ginConnectionType = C.GIN_FULL
	}
	if headers >= FirstGINReach && headers < FirstWorldBarrier {
		c.size = C.size_t(unsafe.Offsetof(c.ginTrafficClass))
	}
	if headers < FirstGIN {
		c.barrierCount = c.lsaBarrierCount // which lay there, as the last field
	}
	encoded := C.GoBytes(unsafe.Pointer(&c), C.int(c.size))
	if headers < FirstVersioned {
		return encoded[unsafe.Offsetof(c.resourceRequirementsList):]
	}
	return encoded
}

// DevCommRoom is the most that a kernel's parameters can take, and so more than any ncclDevComm does.
const DevCommRoom = 4096

// DevComm is an ncclDevComm. It is C memory, because NCCL may fill it in after the call has returned.
type DevComm struct{ memory unsafe.Pointer }

func NewDevComm() DevComm { return DevComm{C.calloc(1, DevCommRoom)} }

// Bytes copies the start of it.
func (d DevComm) Bytes(n int) []byte { return C.GoBytes(d.memory, C.int(n)) }

func (d DevComm) Free() { C.free(d.memory) }

// CreateDevComm starts filling in out, for kernels compiled against these headers.
func (c *Comm) CreateDevComm(r Requirements, headers Version, out DevComm) error {
	// 2.29 copies a whole struct of its own size, whatever size says.
	encoded := C.CBytes(append(r.encode(headers), make([]byte, C.sizeof_Requirements)...))
	defer C.free(encoded)
	return c.call(DevCommCreate, func(t C.Target) C.int { return C.createDevComm(t, encoded, out.memory) })
}

// DestroyDevComm takes the Bytes of a finished one.
func (c *Comm) DestroyDevComm(encoded []byte) error {
	d := NewDevComm()
	defer d.Free()
	copy(unsafe.Slice((*byte)(d.memory), DevCommRoom), encoded)
	return c.call(devCommDestroy, func(t C.Target) C.int { return C.destroyDevComm(t, d.memory) })
}
