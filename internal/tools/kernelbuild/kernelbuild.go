// Package kernelbuild compiles CUDA sources into fatbins for embedding, and tells when one is out of date.
// A package with kernels has a go:generate line that runs the command in the folder fatbin, with these arguments:
//
//	[--nccl TOOL] [--archs 80,90] name.cu [nvcc flags]
//
// That writes name.fatbin, and name.fatbin.sum with digests of what it was made from. The package also has a test that
// calls CheckFresh.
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

// target is one fatbin to make. Its paths are relative to the package's folder, where go generate and go test both run.
type target struct {
	source string
	flags  []string // nvcc's flags, without those that name this machine's paths
	nccl   string   // the tool whose NCCL headers it needs, if any
}

// parse reads the arguments of the fatbin command.
func parse(args []string) (target, error) {
	set := pflag.NewFlagSet("fatbin", pflag.ContinueOnError)
	set.SetInterspersed(false)
	nccl := set.String("nccl", "", "use the headers of this NCCL under NCCLRUN_TOOLS, unless NCCL_HOME names another")
	archs := set.IntSlice("archs", []int{60, 70, 80, 90, 100, 120},
		"compute capabilities to make machine code for; the lowest also gets PTX")
	if err := set.Parse(args); err != nil {
		return target{}, err
	}
	source := set.Arg(0)
	if filepath.Ext(source) != ".cu" {
		return target{}, errors.New("usage: fatbin [--nccl TOOL] [--archs 80,90] name.cu [nvcc flags]")
	}

	flags := []string{
		"--fatbin", "-std=c++17", "-Wno-deprecated-gpu-targets",
		"--compress-mode=speed", // Drivers before 12.4 can unpack no other mode.
		"-Xfatbin=-compress-all",
	}
	for _, arch := range *archs {
		flags = append(flags, fmt.Sprintf("-gencode=arch=compute_%d,code=sm_%[1]d", arch))
	}
	flags = append(flags, fmt.Sprintf("-gencode=arch=compute_%d,code=compute_%[1]d", slices.Min(*archs)))
	flags = append(flags, set.Args()[1:]...)
	return target{source: source, flags: flags, nccl: *nccl}, nil
}

func (t target) output() string  { return strings.TrimSuffix(t.source, ".cu") + ".fatbin" }
func (t target) sumFile() string { return t.output() + ".sum" }

// Build makes the fatbin that args describe. It does nothing if the fatbin is fresh, unless NCCL_HOME asks for other
// headers.
func Build(args []string) error {
	t, err := parse(args)
	if err != nil {
		return err
	}
	wantsOtherHeaders := t.nccl != "" && os.Getenv("NCCL_HOME") != ""
	if !wantsOtherHeaders && t.checkFresh() == nil {
		return nil
	}

	if err := t.nvcc().Run(); err != nil {
		return fmt.Errorf("compiling %s (this takes CUDA 12.8 or 12.9, in CUDA_HOME or on PATH): %w", t.source, err)
	}
	sum, err := t.sum()
	if err != nil {
		return err
	}
	return os.WriteFile(t.sumFile(), []byte(sum), 0o644)
}

// nvcc prepares the compiler's command. The compiler comes from CUDA_HOME, or else from PATH.
func (t target) nvcc() *exec.Cmd {
	program := "nvcc"
	if home := os.Getenv("CUDA_HOME"); home != "" {
		program = filepath.Join(home, "bin", "nvcc")
	}
	args := slices.Concat(t.flags, []string{"-o", t.output(), t.source})
	if t.nccl != "" {
		home := cmp.Or(os.Getenv("NCCL_HOME"), filepath.Join(os.Getenv("NCCLRUN_TOOLS"), t.nccl))
		args = append(args, "-I"+filepath.Join(home, "include"))
	}

	cmd := exec.Command(program, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}
