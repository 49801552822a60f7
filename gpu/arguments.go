package gpu

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// pack checks a launch's arguments, and copies them into params.
func (k *Kernel) pack(params *cuda.Params, args []any) error {
	sizesKnown := k.paramSizes != nil
	if sizesKnown && len(args) != len(k.paramSizes) {
		return fmt.Errorf("it takes %d arguments, not %d", len(k.paramSizes), len(args))
	}

	for i := range args {
		value, err := k.bytesOf(args[i])
		if err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
		if sizesKnown && len(value) != k.paramSizes[i] {
			return fmt.Errorf("argument %d, of type %v, has %d bytes, and the parameter %d",
				i+1, reflect.TypeOf(args[i]), len(value), k.paramSizes[i])
		}
		if !params.Add(value) {
			return fmt.Errorf("a launch takes at most %d arguments, and %d bytes of them",
				cuda.MaxParams, cuda.MaxParamBytes)
		}
	}
	return nil
}

// bytesOf returns the bytes that the kernel must receive for arg.
func (k *Kernel) bytesOf(arg any) ([]byte, error) {
	if raw, ok := arg.([]byte); ok {
		return raw, nil
	}
	if arg == nil {
		return nil, errors.New("nil has no size: pass uintptr(0) for a null pointer")
	}

	// An interface's second word points to its own copy of the value. Reading that allocates nothing, whereas reflect
	// could only give a copy on the heap.
	t := reflect.TypeOf(arg)
	value := (*[2]unsafe.Pointer)(unsafe.Pointer(&arg))[1]
	switch k.kindOf(t) {
	case plainArgument:
		return unsafe.Slice((*byte)(value), t.Size()), nil
	case viewArgument:
		view := (*View)(value)
		address := unsafe.Slice((*byte)(unsafe.Pointer(&view.address)), unsafe.Sizeof(view.address))
		return address, k.checkView(view)
	}
	return nil, fmt.Errorf("%v holds Go pointers: pass a Buffer, or plain numbers", t)
}

// checkView fails unless the kernel can use the view's memory. Its errors hold nothing from the view itself, because
// the compiler would then move every argument of every launch to the heap.
func (k *Kernel) checkView(view *View) error {
	switch {
	case view.err != nil:
		return errors.New("the buffer was sliced or converted wrongly: its Pointer method says how")
	case view.memory == nil:
		return errZeroView
	case view.memory.isClosed():
		return fmt.Errorf("buffer %w", ErrClosed)
	}
	return k.module.dev.checkSameGPU("buffer", view.memory.dev)
}

// argumentKind is how the values of a Go type are passed to a kernel.
type argumentKind int

const (
	invalidArgument argumentKind = iota // The type holds Go pointers.
	plainArgument                       // The kernel receives the value's bytes.
	viewArgument                        // The kernel receives the address of the view's memory.
)

// kindOf returns how values of type t are passed to a kernel.
func (k *Kernel) kindOf(t reflect.Type) argumentKind {
	if known, ok := k.argumentKinds.Load(t); ok {
		return known.(argumentKind)
	}

	kind := invalidArgument
	if isView(t) {
		kind = viewArgument
	} else if isPlain(t) {
		kind = plainArgument
	}
	k.argumentKinds.Store(t, kind)
	return kind
}

// isView reports whether t is View, or a struct, such as a Buffer, that begins by embedding one.
func isView(t reflect.Type) bool {
	if t == reflect.TypeFor[View]() {
		return true
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 {
		return false
	}
	first := t.Field(0)
	return first.Anonymous && isView(first.Type)
}

// isPlain reports whether t is made of nothing but numbers and booleans.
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
