package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// size is a number of bytes. Its suffixes are powers of 1024, as in nccl-tests.
type size int64

var sizeText = regexp.MustCompile(`(?i)^(\d+\.?\d*|\.\d+) ?(?:([KMGT])(?:I?B)?|B)?$`)

func (s *size) Set(text string) error {
	match := sizeText.FindStringSubmatch(text)
	if match == nil {
		return errors.New("write a size such as 8, 64K, 1.5M or 8G")
	}
	bytes, _ := strconv.ParseFloat(match[1], 64) // too large gives infinity
	if match[2] != "" {
		bytes = math.Ldexp(bytes, 10*(1+strings.Index("KMGT", strings.ToUpper(match[2]))))
	}
	if bytes > 1<<50 {
		return errors.New("the limit is 1024T")
	}
	*s = size(bytes)
	return nil
}

func (s *size) String() string {
	bytes, suffixes := int64(*s), []string{"", "K", "M", "G", "T"}
	for ; bytes > 0 && bytes%1024 == 0 && len(suffixes) > 1; suffixes = suffixes[1:] {
		bytes /= 1024
	}
	return fmt.Sprint(bytes, suffixes[0])
}

func (*size) Type() string { return "size" }

// seconds is a duration, in which a bare number counts seconds.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("write a time such as 30, 90s, 10m or 1h30m")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64) + "s"
}
func (*seconds) Type() string { return "time" }

// onOff is a switch that takes its value as a word of its own, as nccl-tests' do.
type onOff bool

func (o *onOff) Set(text string) error {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("give 0 or 1")
	}
	*o = onOff(on)
	return nil
}

func (o *onOff) String() string {
	if *o {
		return "1"
	}
	return "0"
}

func (*onOff) Type() string { return "0|1" }

// percent is a fraction, written as 15 or 15%.
type percent float64

func (p *percent) Set(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(value > 0 && value < 100) {
		return errors.New("give a percentage above 0 and below 100, such as 15%")
	}
	if value < 1 && !strings.HasSuffix(text, "%") {
		return fmt.Errorf("that could be %g%% or %g%%: write the %% sign", value, 100*value)
	}
	*p = percent(value / 100)
	return nil
}

func (p *percent) String() string {
	if *p == 0 {
		return ""
	}
	return fmt.Sprintf("%.4g%%", float64(*p)*100)
}

func (*percent) Type() string { return "percent" }

// rate is a bandwidth in GB/s.
type rate float64

func (r *rate) Set(text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value > 0) || math.IsInf(value, 0) {
		return errors.New("give a number of GB/s above 0")
	}
	*r = rate(value)
	return nil
}

func (r *rate) String() string { return fmt.Sprint(float64(*r)) }
func (*rate) Type() string     { return "GB/s" }

type oneOf struct {
	value   *string
	choices []string
}

func (o *oneOf) Set(text string) error {
	if !slices.Contains(o.choices, text) {
		return fmt.Errorf("choose one of %s", strings.Join(o.choices, ", "))
	}
	*o.value = text
	return nil
}

func (o *oneOf) String() string { return *o.value }
func (*oneOf) Type() string     { return "word" }

// list is a choice among named things: a comma list, or all.
type list[T interface {
	comparable
	fmt.Stringer
}] struct {
	chosen     *[]T
	known, all []T
	isAll      *bool // may be nil
}

func (l *list[T]) Set(text string) error {
	if l.isAll != nil {
		*l.isAll = text == "all"
	}
	var chosen []T
	for name := range strings.SplitSeq(text, ",") {
		at := slices.IndexFunc(l.known, func(item T) bool { return item.String() == strings.TrimSpace(name) })
		switch {
		case text == "all":
			chosen = l.all
		case at < 0:
			return fmt.Errorf("%q is not one of %s, or all", name, strings.Join(names(l.known), ", "))
		case !slices.Contains(chosen, l.known[at]):
			chosen = append(chosen, l.known[at])
		}
	}
	*l.chosen = chosen
	return nil
}

func (l *list[T]) String() string { return strings.Join(names(*l.chosen), ",") }
func (*list[T]) Type() string     { return "list" }

func names[T fmt.Stringer](items []T) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = item.String()
	}
	return all
}

type root int

func (r *root) Set(text string) error {
	rank, err := strconv.Atoi(text)
	if text == "all" {
		rank = plan.EveryRoot
	} else if err != nil {
		return errors.New("give a rank, or all")
	}
	*r = root(rank)
	return nil
}

func (r *root) String() string { return strconv.Itoa(int(*r)) }
func (*root) Type() string     { return "rank" }

// optional is a setting that is nil until it is given.
type optional[T any] struct {
	value **T
	parse func(string) (T, error)
	kind  string
}

func (o optional[T]) Set(text string) error {
	value, err := o.parse(text)
	if err != nil {
		return fmt.Errorf("give %s", o.kind)
	}
	*o.value = &value
	return nil
}

func (o optional[T]) String() string {
	if *o.value == nil {
		return ""
	}
	return fmt.Sprint(**o.value)
}

func (o optional[T]) Type() string { return o.kind }
