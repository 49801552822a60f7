// Package kernelbuild compiles CUDA sources into fatbins for embedding, and tells when one is out of date.
// A package with kernels has a line such as
//
//	//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin [--nccl TOOL] [--archs 80,90] name.cu [nvcc flags]
//
// which writes name.fatbin and name.fatbin.sum, and a test that calls CheckFresh.
package kernelbuild

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// job is one fatbin to make. Its paths are relative to the working directory, where go generate and go test both run.
type job struct {
	source string
	flags  []string // for nvcc, less those that name this machine's paths
	nccl   string
}

func parse(args []string) (job, error) {
	set := pflag.NewFlagSet("fatbin", pflag.ContinueOnError)
	set.SetInterspersed(false)
	nccl := set.String("nccl", "", "use the headers of this NCCL under NCCLRUN_TOOLS, unless NCCL_HOME names another")
	archs := set.IntSlice("archs", []int{60, 70, 80, 90, 100, 120}, "compute capabilities to make machine code for; the lowest also gets PTX")
	if err := set.Parse(args); err != nil {
		return job{}, err
	}
	if filepath.Ext(set.Arg(0)) != ".cu" {
		return job{}, errors.New("usage: fatbin [--nccl TOOL] [--archs 80,90] name.cu [nvcc flags]")
	}
	// Drivers before 12.4 can unpack no other compression mode.
	flags := []string{"--fatbin", "-std=c++17", "-Wno-deprecated-gpu-targets", "--compress-mode=speed", "-Xfatbin=-compress-all"}
	for _, arch := range *archs {
		flags = append(flags, fmt.Sprintf("-gencode=arch=compute_%d,code=sm_%[1]d", arch))
	}
	flags = append(flags, fmt.Sprintf("-gencode=arch=compute_%d,code=compute_%[1]d", slices.Min(*archs)))
	return job{source: set.Arg(0), flags: append(flags, set.Args()[1:]...), nccl: *nccl}, nil
}

func (j job) output() string  { return strings.TrimSuffix(j.source, ".cu") + ".fatbin" }
func (j job) sumFile() string { return j.output() + ".sum" }

// Build runs nvcc, from CUDA_HOME or else PATH, as args ask. It does nothing if the fatbin is fresh,
// unless NCCL_HOME asks for other headers.
func Build(args []string) error {
	j, err := parse(args)
	ownHeaders := os.Getenv("NCCL_HOME")
	if err != nil || j.checkFresh() == nil && (j.nccl == "" || ownHeaders == "") {
		return err
	}
	nvcc := "nvcc"
	if home := os.Getenv("CUDA_HOME"); home != "" {
		nvcc = filepath.Join(home, "bin", "nvcc")
	}
	cmd := exec.Command(nvcc, slices.Concat(j.flags, []string{"-o", j.output(), j.source})...)
	if j.nccl != "" {
		home := cmp.Or(ownHeaders, filepath.Join(os.Getenv("NCCLRUN_TOOLS"), j.nccl))
		cmd.Args = append(cmd.Args, "-I"+filepath.Join(home, "include"))
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("compiling %s (this takes CUDA 12.8 or 12.9, in CUDA_HOME or on PATH): %w", j.source, err)
	}
	sum, err := j.sum()
	if err != nil {
		return err
	}
	return os.WriteFile(j.sumFile(), []byte(sum), 0o644)
}
