package plugin

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "../../../../plugins/tuner/control.h"

static const struct tuner_control *open_control(const char *path, const char **problem) {
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	void *control = library ? dlsym(library, TUNER_CONTROL_SYMBOL) : NULL;
	if (!control) *problem = dlerror();
	return control;
}

static int use_table(const struct tuner_control *control, _GoString_ text, char *problem) {
	return control->use_table(_GoStringPtr(text), _GoStringLen(text), problem);
}

static void last_query(const struct tuner_control *control, struct tuner_query *query) {
	control->last_query(query);
}
*/
import "C"

import (
	"fmt"
	"path/filepath"
	"runtime"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// Plugin is the loaded library. It stays for the life of the process.
type Plugin struct {
	Path    string
	control *C.struct_tuner_control
}

// Open loads the plugin. Given the same path, NCCL shares this copy.
func Open(path string) (*Plugin, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))

	// The loader's message lives in the thread that failed, so stay on that until it is copied.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var problem *C.char
	control := C.open_control(name, &problem)
	if control == nil {
		return nil, exit.Errorf(exit.Internal,
			"cannot use the tuner plugin: %s: give --plugin the %s that came with this ncclrun",
			C.GoString(problem), FileName)
	}
	return &Plugin{Path: path, control: control}, nil
}

// Use puts a table in force for the operations that follow. Every rank must use the same one.
func (p *Plugin) Use(table Table) error {
	var problem [C.TUNER_PROBLEM_BYTES]C.char
	if C.use_table(p.control, table.String(), &problem[0]) == 0 {
		return fmt.Errorf("the tuner plugin refused a table: %s", C.GoString(&problem[0]))
	}
	return nil
}

// Query is what NCCL last asked of the plugin.
type Query struct {
	Asked        uint64   // how many times it has asked so far
	Offered      []Choice // what NCCL allows for that operation
	Cheapest     Choice   // what it would take
	Applied      bool     // whether a rule took effect
	Nodes, Ranks int
}

// Last gives the latest query.
func (p *Plugin) Last() Query {
	var raw C.struct_tuner_query
	C.last_query(p.control, &raw)

	query := Query{
		Asked:   uint64(raw.asked),
		Offered: pairsIn(uint32(raw.offered)),
		Applied: raw.applied != 0,
		Nodes:   int(raw.nodes),
		Ranks:   int(raw.ranks),
	}
	if raw.asked > 0 && raw.cheapest >= 0 {
		query.Cheapest = pairNumbered(int(raw.cheapest))
	}
	return query
}
