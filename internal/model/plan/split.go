package plan

// Split divides the processes into groups that each have a communicator. Its zero value is one group.
type Split struct {
	Operator byte // '&', '|', '%' or '/'
	Operand  int  // not 0 with '%' or '/'
}

// Group is the number of the group that a process belongs to.
func (s Split) Group(process int) int {
	switch s.Operator {
	case '&':
		return process & s.Operand
	case '|':
		return process | s.Operand
	case '%':
		return process % s.Operand
	case '/':
		return process / s.Operand
	}
	return 0
}

// Groups lists the processes of each group, with the group of process 0 first.
func (s Split) Groups(processes int) [][]int {
	var groups [][]int
	position := map[int]int{}
	for process := range processes {
		at, known := position[s.Group(process)]
		if !known {
			at = len(groups)
			position[s.Group(process)] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], process)
	}
	return groups
}
