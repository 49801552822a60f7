package nccltests

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

const variablePrefix = "NCCL_TESTS_"

// Variables is what the NCCL_TESTS_ variables ask for beyond the plan.
type Variables struct {
	MinBW        *float64 // GB/s that the mean bus bandwidth should reach
	PrintSummary bool     // each rank's traffic in alltoallv
	MatrixScale  float64
	// Overlooked describes values that mean nothing. They were taken as nccl-tests takes them, which runs regardless.
	Overlooked []string
}

// ReadVariables applies the NCCL_TESTS_ variables to p. lookup is os.LookupEnv, or stands in for it.
func ReadVariables(p *plan.Plan, lookup func(string) (string, bool)) (Variables, error) {
	e := environment{lookup: lookup, Variables: Variables{MatrixScale: 1}}
	if text, set := e.get("DEVICE"); set {
		first := e.leadingNumber("DEVICE", text)
		if first < plan.ByLocalRank || first > 1<<20 {
			return e.Variables, exit.Errorf(exit.Usage, "%sDEVICE=%s is no GPU's index: give the first GPU of this process, from 0", variablePrefix, text)
		}
		p.Devices.First = int(first)
	}
	if text, set := e.get("MIN_BW"); set {
		if least := e.leadingNumber("MIN_BW", text); least != -1 {
			e.MinBW = &least
		}
	}
	var err error
	if p.Split, err = e.split(); err != nil || !slices.Contains(p.Collectives, plan.AllToAllV) {
		return e.Variables, err
	}
	err = e.traffic(&p.Traffic)
	return e.Variables, err
}

type environment struct {
	Variables
	lookup func(string) (string, bool)
}

func (e *environment) get(name string) (string, bool) { return e.lookup(variablePrefix + name) }

// overlook notes a meaningless value. An empty one is how scripts leave a variable unset, so it passes.
func (e *environment) overlook(name, text, want string) {
	if strings.TrimSpace(text) != "" {
		e.Overlooked = append(e.Overlooked, fmt.Sprintf("%s%s=%q is not %s", variablePrefix, name, text, want))
	}
}

func (e *environment) leadingNumber(name, text string) float64 {
	x, _, found := leadingReal(text)
	if !found {
		e.overlook(name, text, "a number")
	}
	return x
}

func (e *environment) number(name string, otherwise float64) float64 {
	text, _ := e.get(name)
	x, found := wholeReal(text)
	if !found {
		e.overlook(name, text, "a number")
		return otherwise
	}
	return x
}

func (e *environment) traffic(t *plan.Traffic) (err error) {
	t.Spread = min(max(e.number("ALLTOALLV_SPREAD", t.Spread), 0), 1)
	e.MatrixScale = max(e.number("ALLTOALLV_MATRIX_SCALE", 1), 0)
	summary, _ := e.get("ALLTOALLV_PRINT_SUMMARY")
	on := e.leadingNumber("ALLTOALLV_PRINT_SUMMARY", summary)
	e.PrintSummary = int(on) != 0
	if path, _ := e.get("ALLTOALLV_MATRIX_FILE"); path != "" {
		t.Matrix, err = readMatrixFile(path, e.MatrixScale)
	}
	return err
}

var (
	splitForm      = regexp.MustCompile(`^(?i)\s*(AND|OR|MOD|DIV|[&|%/])(.*)`)
	splitOperators = strings.NewReplacer("AND", "&", "OR", "|", "MOD", "%", "DIV", "/")
	maskForm       = regexp.MustCompile(`^(?i)\s*(?:0x)?([0-9a-f]+)`)
)

func (e *environment) split() (plan.Split, error) {
	if text, set := e.get("SPLIT_MASK"); set {
		match := maskForm.FindStringSubmatch(text)
		if match == nil {
			e.overlook("SPLIT_MASK", text, "a hexadecimal mask, such as 0x7")
			return plan.Split{}, nil
		}
		mask, _ := leadingInteger("0x" + match[1])
		return plan.Split{Operator: '&', Operand: int(int32(mask))}, nil
	}
	text, _ := e.get("SPLIT")
	if match := splitForm.FindStringSubmatch(text); match != nil {
		operator := splitOperators.Replace(strings.ToUpper(match[1]))[0]
		operand, found := leadingInteger(match[2])
		if found && operand <= 0 && (operator == '%' || operator == '/') {
			return plan.Split{}, exit.Errorf(exit.Usage, "%sSPLIT=%q divides by %d: give a number from 1", variablePrefix, text, operand)
		}
		if found {
			return plan.Split{Operator: operator, Operand: int(operand)}, nil
		}
	}
	e.overlook("SPLIT", text, `AND, OR, MOD or DIV and a number, such as "MOD 8"`)
	return plan.Split{}, nil
}
