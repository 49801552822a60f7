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

// Variables holds what the NCCL_TESTS_ variables ask for, apart from what they change in the plan.
type Variables struct {
	MinBW        *float64 // GB/s that the mean bus bandwidth should reach
	PrintSummary bool     // print each rank's traffic in alltoallv
	MatrixScale  float64  // the factor that the alltoallv matrix was multiplied by
	// Warnings has a warning for each value that means nothing.
	// Such a value is treated as nccl-tests treats it, which runs regardless.
	Warnings []string
}

// ReadVariables applies the NCCL_TESTS_ variables to p. Lookup is os.LookupEnv, or a test's replacement for it.
func ReadVariables(p *plan.Plan, lookup func(string) (string, bool)) (Variables, error) {
	r := variableReader{lookup: lookup, variables: Variables{MatrixScale: 1}}
	err := r.read(p)
	return r.variables, err
}

// variableReader reads the variables. Its methods take their names without variablePrefix.
type variableReader struct {
	lookup    func(string) (string, bool)
	variables Variables
}

func (r *variableReader) read(p *plan.Plan) error {
	if err := r.readDevice(&p.Devices); err != nil {
		return err
	}
	r.readMinBW()

	split, err := r.readSplit()
	if err != nil {
		return err
	}
	p.Split = split

	if slices.Contains(p.Collectives, plan.AllToAllV) {
		return r.readTraffic(&p.Traffic)
	}
	return nil
}

func (r *variableReader) readDevice(devices *plan.Devices) error {
	text, set := r.get("DEVICE")
	if !set {
		return nil
	}
	first := r.leadingNumber("DEVICE")
	if first < plan.ByLocalRank || first > 1<<20 {
		return exit.Errorf(exit.Usage, "%sDEVICE=%s is no GPU's index: give the first GPU of this process, from 0",
			variablePrefix, text)
	}
	devices.First = int(first)

	// With both variables, nccl-tests runs several ranks on that GPU.
	multiRank, _ := r.lookup("NCCL_MULTI_RANK_GPU_ENABLE")
	if enabled, _ := leadingInteger(multiRank); enabled != 0 {
		devices.Share = true
	}
	return nil
}

func (r *variableReader) readMinBW() {
	if _, set := r.get("MIN_BW"); !set {
		return
	}
	const noMinimum = -1
	if minimum := r.leadingNumber("MIN_BW"); minimum != noMinimum {
		r.variables.MinBW = &minimum
	}
}

func (r *variableReader) readTraffic(traffic *plan.Traffic) error {
	spread := r.numberOr("ALLTOALLV_SPREAD", traffic.Spread)
	traffic.Spread = min(max(spread, 0), 1)
	r.variables.MatrixScale = max(r.numberOr("ALLTOALLV_MATRIX_SCALE", 1), 0)
	r.variables.PrintSummary = int(r.leadingNumber("ALLTOALLV_PRINT_SUMMARY")) != 0

	path, _ := r.get("ALLTOALLV_MATRIX_FILE")
	if path == "" {
		return nil
	}
	var err error
	traffic.Matrix, err = readMatrixFile(path, r.variables.MatrixScale)
	return err
}

var (
	maskPattern    = regexp.MustCompile(`^(?i)\s*(?:0x)?([0-9a-f]+)`)
	splitPattern   = regexp.MustCompile(`^(?i)\s*(AND|OR|MOD|DIV|[&|%/])(.*)`)
	splitOperators = strings.NewReplacer("AND", "&", "OR", "|", "MOD", "%", "DIV", "/")
)

// readSplit reads SPLIT_MASK if that is set, even to nothing, and otherwise SPLIT.
func (r *variableReader) readSplit() (plan.Split, error) {
	if text, set := r.get("SPLIT_MASK"); set {
		match := maskPattern.FindStringSubmatch(text)
		if match == nil {
			r.warn("SPLIT_MASK", "a hexadecimal mask, such as 0x7")
			return plan.Split{}, nil
		}
		mask, _ := leadingInteger("0x" + match[1])
		return plan.Split{Operator: '&', Operand: int(int32(mask))}, nil // nccl-tests keeps the mask in a C int.
	}

	text, _ := r.get("SPLIT")
	split, valid := parseSplit(text)
	if !valid {
		r.warn("SPLIT", `AND, OR, MOD or DIV and a number, such as "MOD 8"`)
		return plan.Split{}, nil
	}
	if divides := split.Operator == '%' || split.Operator == '/'; divides && split.Operand <= 0 {
		return plan.Split{}, exit.Errorf(exit.Usage, "%sSPLIT=%q divides by %d: give a number from 1",
			variablePrefix, text, split.Operand)
	}
	return split, nil
}

// parseSplit reads an operator and a number, such as "MOD 8" or "&0x7".
func parseSplit(text string) (split plan.Split, valid bool) {
	match := splitPattern.FindStringSubmatch(text)
	if match == nil {
		return plan.Split{}, false
	}
	operator := splitOperators.Replace(strings.ToUpper(match[1]))
	operand, valid := leadingInteger(match[2])
	return plan.Split{Operator: operator[0], Operand: int(operand)}, valid
}

func (r *variableReader) get(name string) (text string, set bool) {
	return r.lookup(variablePrefix + name)
}

// leadingNumber returns the number that a variable starts with, or 0 if there is none.
func (r *variableReader) leadingNumber(name string) float64 {
	text, _ := r.get(name)
	x, _, found := leadingReal(text)
	if !found {
		r.warn(name, "a number")
	}
	return x
}

// numberOr returns a variable's value if that is a number and nothing else, and otherwise the fallback.
func (r *variableReader) numberOr(name string, fallback float64) float64 {
	text, _ := r.get(name)
	x, found := wholeReal(text)
	if !found {
		r.warn(name, "a number")
		return fallback
	}
	return x
}

// warn records that a variable's value is not what it should be.
// An empty value gets no warning, since that is how scripts leave a variable unset.
func (r *variableReader) warn(name, want string) {
	text, _ := r.get(name)
	if strings.TrimSpace(text) != "" {
		warning := fmt.Sprintf("%s%s=%q is not %s", variablePrefix, name, text, want)
		r.variables.Warnings = append(r.variables.Warnings, warning)
	}
}
