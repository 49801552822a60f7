package transport

import "slices"

// Mailbox holds the messages that have reached a process, until it asks for them.
// Its zero value is empty. The caller guards it with a lock.
type Mailbox struct{ byTag map[Tag][]Message }

// Put adds a message behind the others of its tag.
func (m *Mailbox) Put(tag Tag, message Message) {
	if m.byTag == nil {
		m.byTag = map[Tag][]Message{}
	}
	m.byTag[tag] = append(m.byTag[tag], message)
}

// Take removes the oldest message with the tag from a rank, or from AnyRank.
func (m *Mailbox) Take(from int, tag Tag) (message Message, found bool) {
	queue := m.byTag[tag]
	at := slices.IndexFunc(queue, func(queued Message) bool { return from == AnyRank || queued.From == from })
	if at < 0 {
		return Message{}, false
	}
	message = queue[at]
	if len(queue) == 1 {
		delete(m.byTag, tag)
		return message, true
	}
	// Closing the gap from the front keeps it cheap to drain a long queue, such as the answers to a roll call.
	copy(queue[1:], queue[:at])
	m.byTag[tag] = queue[1:]
	return message, true
}
