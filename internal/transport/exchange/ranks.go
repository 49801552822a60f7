package exchange

import "encoding/json"

// Ranks is a list that travels as runs of consecutive numbers. A list that every member is sent should have this type:
// it then costs no more for a whole rack, or for the whole job, than for one rank.
type Ranks []int

// run is the first and the last of some consecutive numbers.
type run [2]int

func (r Ranks) MarshalJSON() ([]byte, error) {
	var runs []run
	for i, rank := range r {
		if i > 0 && rank == r[i-1]+1 {
			runs[len(runs)-1][1] = rank
		} else {
			runs = append(runs, run{rank, rank})
		}
	}
	return json.Marshal(runs)
}

func (r *Ranks) UnmarshalJSON(text []byte) error {
	var runs []run
	if err := json.Unmarshal(text, &runs); err != nil {
		return err
	}
	*r = nil
	for _, run := range runs {
		for rank := run[0]; rank <= run[1]; rank++ {
			*r = append(*r, rank)
		}
	}
	return nil
}
