package element

// Op is a reduction operator.
type Op uint8

// The operators, in the order that "-o all" runs them.
const (
	Sum Op = iota
	Prod
	Max
	Min
	Avg
	MulSum // a sum in which each rank's input is first multiplied by a factor of its own
)

var opNames = [...]string{"sum", "prod", "max", "min", "avg", "mulsum"}

// Ops lists every operator.
func Ops() []Op { return []Op{Sum, Prod, Max, Min, Avg, MulSum} }

// String returns the name that the command line uses, such as "sum".
func (o Op) String() string { return opNames[o] }
