package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// onOff is a switch that takes its value as a separate word, as the switches of nccl-tests do.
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

// offOn is an onOff whose variable holds the opposite of what the user writes.
type offOn bool

func (o *offOn) Set(text string) error {
	var given onOff
	if err := given.Set(text); err != nil {
		return err
	}
	*o = offOn(!given)
	return nil
}

func (o *offOn) String() string {
	shown := onOff(!*o)
	return shown.String()
}

func (*offOn) Type() string { return "0|1" }

// keyword is one of a few fixed words.
type keyword struct {
	value   *string
	choices []string
}

func oneOf(value *string, choices ...string) *keyword {
	return &keyword{value: value, choices: choices}
}

func (k *keyword) Set(text string) error {
	if !slices.Contains(k.choices, text) {
		return fmt.Errorf("choose one of %s", strings.Join(k.choices, ", "))
	}
	*k.value = text
	return nil
}

func (k *keyword) String() string { return *k.value }
func (*keyword) Type() string     { return "word" }

// named is a thing that users choose by its name.
type named interface {
	comparable
	fmt.Stringer
}

// list is a choice of several things: their names with commas between them, or the word "all".
type list[T named] struct {
	chosen *[]T
	// known has the things that may be named, and all has those that "all" stands for.
	known, all []T
	// isAll, if it is not nil, is set to whether the user wrote "all".
	isAll *bool
}

func (l *list[T]) Set(text string) error {
	if l.isAll != nil {
		*l.isAll = text == "all"
	}
	if text == "all" {
		*l.chosen = l.all
		return nil
	}

	var chosen []T
	knownNames := names(l.known)
	for name := range strings.SplitSeq(text, ",") {
		at := slices.Index(knownNames, strings.TrimSpace(name))
		if at < 0 {
			return fmt.Errorf("%q is not one of %s, or all", name, strings.Join(knownNames, ", "))
		}
		if !slices.Contains(chosen, l.known[at]) {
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
