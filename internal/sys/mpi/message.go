//go:build mpi

package mpi

// #include <stdlib.h>
// #include "shim.h"
import "C"

import "unsafe"

var (
	isend   = symbol("MPI_Isend")
	improbe = symbol("MPI_Improbe")
	imrecv  = symbol("MPI_Imrecv")
	testall = symbol("MPI_Testall")
)

// Outgoing is a message on its way out. Its data is in C's memory, since MPI reads it after the call has returned.
type Outgoing struct {
	request *C.MPI_Request
	data    unsafe.Pointer
}

// StartSend starts to send a copy of data. It never waits for the receiver.
func StartSend(channel Channel, to int, data []byte) (*Outgoing, error) {
	if !running.Load() {
		return nil, errNoPeer
	}
	out := &Outgoing{request: new(C.MPI_Request), data: C.CBytes(data)}
	call := isend.Begin()
	code := C.shim_isend(C.int(channel), C.int(to), out.data, C.int(len(data)), out.request)
	return out, check(isend, call, code)
}

// Done reports whether the message has left, and then frees it.
func (o *Outgoing) Done() (bool, error) {
	done, err := test(1, o.request)
	if done {
		C.free(o.data)
		o.data = nil
	}
	return done, err
}

// Incoming is a message that has begun to arrive.
type Incoming struct {
	From int

	request *C.MPI_Request
	data    unsafe.Pointer
	size    C.int
}

// StartReceive starts to receive the next message from any rank. It gives nil if none has come.
func StartReceive(channel Channel) (*Incoming, error) {
	if !running.Load() {
		return nil, errNoPeer
	}
	var message C.MPI_Message
	var found, from, size C.int
	call := improbe.Begin()
	code := C.shim_improbe(C.int(channel), &found, &from, &size, &message)
	if err := check(improbe, call, code); err != nil || found == 0 {
		return nil, err
	}

	in := &Incoming{From: int(from), request: new(C.MPI_Request), data: C.malloc(C.size_t(size)), size: size}
	call = imrecv.Begin()
	code = C.shim_imrecv(in.data, size, &message, in.request)
	if err := check(imrecv, call, code); err != nil {
		return nil, err
	}
	return in, nil
}

// Done gives the data if all of it has arrived. It must not be called again after that.
func (in *Incoming) Done() (data []byte, done bool, err error) {
	done, err = test(1, in.request)
	if err != nil || !done {
		return nil, false, err
	}
	defer C.free(in.data)
	return C.GoBytes(in.data, in.size), true, nil
}
