package gpu

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

func (k *Kernel) pack(params *cuda.Params, args []any) error {
	if k.params != nil && len(args) != len(k.params) {
		return fmt.Errorf("it takes %d arguments, not %d", len(k.params), len(args))
	}
	for i := range args {
		value, err := k.bytesOf(args[i])
		switch {
		case err != nil:
			return fmt.Errorf("argument %d: %w", i+1, err)
		case k.params != nil && len(value) != k.params[i]:
			return fmt.Errorf("argument %d, of type %v, has %d bytes, and the parameter %d", i+1, reflect.TypeOf(args[i]), len(value), k.params[i])
		case !params.Add(value):
			return fmt.Errorf("a launch takes at most %d arguments, and %d bytes of them", cuda.MaxParams, cuda.MaxParamBytes)
		}
	}
	return nil
}

// bytesOf reads the interface's own copy of the value. reflect could only give one on the heap.
func (k *Kernel) bytesOf(arg any) ([]byte, error) {
	if raw, ok := arg.([]byte); ok {
		return raw, nil
	}
	if arg == nil {
		return nil, errors.New("nil has no size: pass uintptr(0) for a null pointer")
	}
	t := reflect.TypeOf(arg)
	value := (*[2]unsafe.Pointer)(unsafe.Pointer(&arg))[1]
	switch passingOf(t) {
	case byValue:
		return unsafe.Slice((*byte)(value), t.Size()), nil
	case byAddress:
		view := (*View)(value)
		return unsafe.Slice((*byte)(unsafe.Pointer(&view.address)), unsafe.Sizeof(view.address)), k.accepts(view)
	}
	return nil, fmt.Errorf("%v holds Go pointers: pass a Buffer, or plain numbers", t)
}

// accepts returns none of the view's own errors or fields, which would move every argument to the heap.
func (k *Kernel) accepts(view *View) error {
	switch {
	case view.err != nil:
		return errors.New("the buffer was sliced or converted wrongly: its Pointer method says how")
	case view.memory == nil:
		return errZeroView
	case view.memory.isClosed():
		return fmt.Errorf("buffer %w", ErrClosed)
	}
	return k.module.dev.reaches("buffer", view.memory.dev)
}

type passing int

const (
	refused passing = iota
	byValue
	byAddress
)

var passings sync.Map // by reflect.Type

func passingOf(t reflect.Type) passing {
	if known, ok := passings.Load(t); ok {
		return known.(passing)
	}
	how := refused
	if isView(t) {
		how = byAddress
	} else if isPlain(t) {
		how = byValue
	}
	passings.Store(t, how)
	return how
}

// isView is true of a View, and of a struct, such as a Buffer, that begins by embedding one.
func isView(t reflect.Type) bool {
	return t == reflect.TypeFor[View]() || t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Anonymous && isView(t.Field(0).Type)
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
}
