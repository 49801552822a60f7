//go:build mpi

package mpi

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"context"
	"unsafe"
)

var (
	isend, improbe  = symbol("MPI_Isend"), symbol("MPI_Improbe")
	imrecv, testall = symbol("MPI_Imrecv"), symbol("MPI_Testall")
)

// Outgoing is a message on its way. Its copy of the data is freed once Done sees it gone.
type Outgoing struct {
	request *C.MPI_Request
	data    unsafe.Pointer
}

// Post starts to send data, and never waits for the receiver.
func Post(channel Channel, to, tag int, data []byte) (*Outgoing, error) {
	out := &Outgoing{new(C.MPI_Request), C.CBytes(data)}
	return out, check(isend, isend.Begin(),
		C.shim_isend(C.int(channel), C.int(to), C.int(tag), out.data, C.int(len(data)), out.request))
}

// Done reports whether the message has left.
func (o *Outgoing) Done() (bool, error) {
	var done C.int
	err := check(testall, testall.Begin(), C.shim_testall(1, o.request, &done))
	if done != 0 {
		C.free(o.data)
		o.data = nil
	}
	return done != 0, err
}

// Message is what another rank posted.
type Message struct {
	From int
	Data []byte
}

// Take receives a message if one has begun to arrive, and is otherwise nil. ctx bounds the wait for the rest of it.
func Take(ctx context.Context, channel Channel, from, tag int) (*Message, error) {
	var message C.MPI_Message
	sender, size := C.int(from), C.int(-1)
	err := check(improbe, improbe.Begin(), C.shim_improbe(C.int(channel), C.int(tag), &sender, &size, &message))
	if err != nil || size < 0 {
		return nil, err
	}
	var request C.MPI_Request
	data := C.malloc(C.size_t(size) + 1)
	if err := check(imrecv, imrecv.Begin(), C.shim_imrecv(data, size, &message, &request)); err != nil {
		return nil, err
	}
	if err := await(ctx, 1, &request); err != nil {
		return nil, err // MPI may still write to data, so it is not freed
	}
	defer C.free(data)
	return &Message{int(sender), C.GoBytes(data, size)}, nil
}
