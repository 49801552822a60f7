package plugin

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "../../../../plugins/tuner/control.h"

static void *find_symbol(const char *path, const char *name, const char **problem) {
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	void *symbol = library ? dlsym(library, name) : NULL;
	if (!symbol) *problem = dlerror();
	return symbol;
}

static void adopt(const struct tuner_comparison *comparison, void *tuner, int version) {
	comparison->adopt(tuner, version);
}

static void follow(const struct tuner_comparison *comparison, int follows) { comparison->follow(follows); }

static int use_table(const struct tuner_control *control, _GoString_ text, char *problem) {
	return control->use_table(_GoStringPtr(text), _GoStringLen(text), problem);
}

static void last_query(const struct tuner_control *control, struct tuner_query *query) {
	control->last_query(query);
}
*/
import "C"

import (
	"errors"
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
	// comparison is nil until another tuner is adopted.
	comparison *C.struct_tuner_comparison
}

// Open loads the plugin. Given the same path, NCCL shares this copy.
func Open(path string) (*Plugin, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	control, err := findSymbol(path, C.TUNER_CONTROL_SYMBOL)
	if err != nil {
		return nil, unusable(err)
	}
	return &Plugin{Path: path, control: (*C.struct_tuner_control)(control)}, nil
}

func unusable(err error) error {
	return exit.Errorf(exit.Internal,
		"cannot use the tuner plugin: %w: give --plugin the %s that came with this ncclrun", err, FileName)
}

// findSymbol loads a library for the life of the process, and gives the address of a symbol.
func findSymbol(path, symbol string) (unsafe.Pointer, error) {
	cPath, cSymbol := C.CString(path), C.CString(symbol)
	defer C.free(unsafe.Pointer(cPath))
	defer C.free(unsafe.Pointer(cSymbol))

	// The loader's message lives in the thread that failed, so stay on that until it is copied.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var problem *C.char
	address := C.find_symbol(cPath, cSymbol, &problem)
	if address == nil {
		return nil, errors.New(C.GoString(problem))
	}
	return address, nil
}

// The versions of NCCL's interface in which the plugin can call another tuner.
const oldestOther, newestOther = 2, 6

// Adopt lets the plugin pass NCCL's queries on to the tuner that a library has under a symbol, such as
// ncclTunerPlugin_v3. It must come before any communicator. It gives false if that library is a copy of this plugin.
func (p *Plugin) Adopt(path, symbol string) (bool, error) {
	if _, err := findSymbol(path, C.TUNER_CONTROL_SYMBOL); err == nil {
		return false, nil
	}
	var version int
	_, err := fmt.Sscanf(symbol, "ncclTunerPlugin_v%d", &version)
	if err != nil || version < oldestOther || version > newestOther {
		err = fmt.Errorf("its interface, %s, is not known", symbol)
	}
	var tuner unsafe.Pointer
	if err == nil {
		tuner, err = findSymbol(path, symbol)
	}
	if err != nil {
		return false, exit.Errorf(exit.Unsupported, "cannot measure against the tuner in %s: %w: "+
			"set NCCL_TUNER_PLUGIN=none to measure against NCCL's own choices", path, err)
	}

	comparison, err := findSymbol(p.Path, C.TUNER_COMPARISON_SYMBOL)
	if err != nil {
		return false, unusable(err)
	}
	p.comparison = (*C.struct_tuner_comparison)(comparison)
	C.adopt(p.comparison, tuner, C.int(version))
	return true, nil
}

// FollowOther says whether the adopted tuner, if there is one, chooses from now on in place of the table.
func (p *Plugin) FollowOther(follows bool) {
	if p.comparison == nil {
		return
	}
	var flag C.int
	if follows {
		flag = 1
	}
	C.follow(p.comparison, flag)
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
