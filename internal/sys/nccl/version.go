package nccl

import (
	"errors"
	"fmt"
)

// Version is a release as NCCL codes it: 2.28.3 is 22803.
type Version int

// Oldest is the first release that is supported.
const Oldest Version = 21800

// String formats v as 2.28.3. It leaves out a patch level of 0, which no release has.
func (v Version) String() string {
	major, minor, patch := v/10000, v/100%100, v%100
	if v < 10000 { // Up to 2.8, the minor version had one digit.
		major, minor = v/1000, v/100%10
	}
	if patch == 0 {
		return fmt.Sprintf("%d.%d", major, minor)
	}
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

// Require gives a *VersionError if the feature needs a later release than v.
func (v Version) Require(feature string, needs Version) error {
	if v >= needs {
		return nil
	}
	return &VersionError{Feature: feature, Needs: needs, Loaded: v}
}

// VersionError is a feature that the loaded library is too old for. It matches errors.ErrUnsupported.
type VersionError struct {
	Feature       string
	Needs, Loaded Version
}

func (e *VersionError) Error() string {
	const format = "%s needs NCCL %s or later, and %s is loaded: point NCCL_HOME at a newer one"
	return fmt.Sprintf(format, e.Feature, e.Needs, e.Loaded)
}

func (e *VersionError) Unwrap() error { return errors.ErrUnsupported }
