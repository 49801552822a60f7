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
	indexOf := map[int]int{} // from a group's number to its place in groups
	for process := range processes {
		number := s.Group(process)
		index, known := indexOf[number]
		if !known {
			index = len(groups)
			indexOf[number] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], process)
	}
	return groups
}
