package collectives

import (
	"bytes"
	"context"
	"fmt"
)

// World is a set of processes that can broadcast, such as a *bootstrap.World.
type World interface {
	Rank() int
	Size() int
	// Broadcast replaces data, which has the same length in every process, with root's.
	Broadcast(ctx context.Context, root int, data []byte) error
}

// ID names a communicator that is yet to be made. It can be used once, and the process that made it must stay alive
// until then.
type ID = [128]byte

// NewID makes an id, to be sent to every rank by any means.
func NewID() (ID, error) {
	lib, err := load("")
	if err != nil {
		return ID{}, err
	}
	return lib.NewID()
}

// ShareIDs makes n ids on processes spread evenly over world, and gives them to all. If one cannot be made, all get
// the error.
func ShareIDs(ctx context.Context, world World, n int) ([]ID, error) {
	var ids []ID
	for i := range n {
		id, err := shareID(ctx, world, i*world.Size()/n)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// shareID has one process make an id and broadcast it. A World's broadcast has a fixed length, so the message is a
// status byte, followed by either the id or the start of the error's text.
func shareID(ctx context.Context, world World, maker int) (ID, error) {
	const messageBytes, statusMade = 512, 1
	message := make([]byte, messageBytes)
	body := message[1:]

	var makeErr error
	if world.Rank() == maker {
		var id ID
		id, makeErr = NewID()
		if makeErr != nil {
			copy(body, makeErr.Error())
		} else {
			message[0] = statusMade
			copy(body, id[:])
		}
	}

	broadcastErr := world.Broadcast(ctx, maker, message)
	switch {
	case makeErr != nil:
		return ID{}, makeErr
	case broadcastErr != nil:
		return ID{}, broadcastErr
	case message[0] != statusMade:
		return ID{}, fmt.Errorf("process %d could not make NCCL's unique id: %s", maker, bytes.TrimRight(body, "\x00"))
	}
	return ID(body), nil
}
