package flightrecorder

import "errors"

var errDamagedPickle = errors.New("it is a damaged pickle")

// valueBytes is what any value adds to the expanded size, apart from its content.
const valueBytes = 16

// extent is the size and the depth that a value would have with all its references written out.
type extent struct {
	bytes int64
	depth int32
	// slot is the value's place in the memo plus 1, or 0.
	slot int32
}

// pickleCheck follows a pickle's stack and memo, and keeps only the extent of each value.
type pickleCheck struct {
	stack []extent
	marks []int
	memo  []extent
	// referenced says which of the memo's values have been used again. Those may no longer grow, which keeps the
	// extents exact and rules out cycles.
	referenced []bool

	values, containers int
	maxExpanded        int64
}

// checkPickle refuses a pickle that is past the limits or is not plain data. The decoder would allocate whatever
// length a file declares, and has no limits of its own.
func checkPickle(data []byte) error {
	c := pickleCheck{maxExpanded: min(maxGrowth*int64(len(data)), maxExpandedBytes)}
	for len(data) > 0 {
		op, argument, rest, err := nextOpcode(data)
		if err != nil {
			return err
		}
		data = rest

		switch code := opcodes[op]; code.kind {
		case scalar:
			err = c.push(extent{bytes: valueBytes + int64(len(argument))})
		case get:
			err = c.get(littleEndian(argument))
		case put:
			err = c.put(argument)
		case mark:
			err = c.mark()
		case build:
			err = c.build(code.pops)
		case fill:
			err = c.fill(code.pops)
		case framing:
			if code.width > 1 && littleEndian(argument) > uint64(len(data)) {
				err = errCutShort
			}
		case stop:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return errCutShort
}

func (c *pickleCheck) push(value extent) error {
	c.values++
	if c.values > maxValues {
		return errTooMany
	}
	c.stack = append(c.stack, value)
	return nil
}

func (c *pickleCheck) mark() error {
	if len(c.marks) >= maxDepth {
		return errTooDeep
	}
	c.marks = append(c.marks, len(c.stack))
	return nil
}

// floor is the height of the stack at the last mark. Only the values above it can be used.
func (c *pickleCheck) floor() int {
	if len(c.marks) == 0 {
		return 0
	}
	return c.marks[len(c.marks)-1]
}

// put saves the top value. Both PyTorch and Python save a value once, and fill the memo in order.
func (c *pickleCheck) put(index []byte) error {
	if len(c.stack) == c.floor() || len(index) > 0 && littleEndian(index) != uint64(len(c.memo)) {
		return errDamagedPickle
	}
	top := &c.stack[len(c.stack)-1]
	if top.slot != 0 {
		return errDamagedPickle
	}
	top.slot = int32(len(c.memo) + 1)
	c.memo = append(c.memo, *top)
	c.referenced = append(c.referenced, false)
	return nil
}

func (c *pickleCheck) get(index uint64) error {
	if index >= uint64(len(c.memo)) {
		return errDamagedPickle
	}
	c.referenced[index] = true
	return c.push(c.memo[index])
}

// pop removes values, and gives the sum of their sizes and the depth of a container that holds them.
func (c *pickleCheck) pop(count int8) (extent, error) {
	from := len(c.stack) - int(count)
	switch {
	case count == toMark && len(c.marks) > 0:
		from = c.floor()
		c.marks = c.marks[:len(c.marks)-1]
	case count == toMark || from < c.floor():
		return extent{}, errDamagedPickle
	}
	content := extent{depth: 1}
	for _, value := range c.stack[from:] {
		content.bytes += value.bytes
		content.depth = max(content.depth, value.depth+1)
	}
	c.stack = c.stack[:from]
	return content, nil
}

func (c *pickleCheck) build(count int8) error {
	container, err := c.pop(count)
	if err != nil {
		return err
	}
	c.containers++
	container.bytes += valueBytes
	if err := c.limit(container); err != nil {
		return err
	}
	return c.push(container)
}

func (c *pickleCheck) fill(count int8) error {
	content, err := c.pop(count)
	if err != nil {
		return err
	}
	if len(c.stack) == c.floor() {
		return errDamagedPickle
	}
	container := &c.stack[len(c.stack)-1]
	container.bytes += content.bytes
	container.depth = max(container.depth, content.depth)
	if container.slot != 0 {
		if c.referenced[container.slot-1] {
			return errNotPlain
		}
		c.memo[container.slot-1] = *container
	}
	return c.limit(*container)
}

func (c *pickleCheck) limit(container extent) error {
	switch {
	case c.containers > maxContainers:
		return errTooMany
	case container.depth > maxDepth:
		return errTooDeep
	case container.bytes > c.maxExpanded:
		return errExpands
	}
	return nil
}
