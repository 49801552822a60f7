package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// outcome is how a job ended.
type outcome struct {
	stdout, stderr string
	code           int
	seconds        float64
}

// noLauncher, as a number of processes, starts one without mpirun.
const noLauncher = 0

// launch runs a line such as "NAME=value all_reduce_perf -b 8" under mpirun, with the program of one side.
func (v *versus) launch(s side, processes int, line string, shareGPU bool) outcome {
	env, words := splitLine(line)
	argv := []string{"mpirun", "--oversubscribe", "--bind-to", "none", "-np", strconv.Itoa(processes)}
	if processes == noLauncher {
		argv = nil
	}
	argv = append(argv, v.path(s, words[0]))
	argv = append(argv, words[1:]...)
	if shareGPU && s == ours {
		argv = append(argv, "--share-gpu")
	}
	if shareGPU && s == nccltests {
		env = append(env, "NCCL_TESTS_DEVICE=0", "NCCL_MULTI_RANK_GPU_ENABLE=1")
	}
	return execute(env, argv)
}

// splitLine returns the environment with the settings that start a line, and the line's other words.
func splitLine(line string) (env, argv []string) {
	words := strings.Fields(line)
	name := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	return append(os.Environ(), words[:name]...), words[name:]
}

// execute runs a launcher to its end.
func execute(env, argv []string) outcome {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// An interrupted launcher ends its ranks, which a killed one could not do.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second

	start := time.Now()
	err := cmd.Run()
	took := time.Since(start)
	if cmd.ProcessState == nil {
		fatal(err) // It never started.
	}
	return outcome{
		stdout:  stdout.String(),
		stderr:  stderr.String(),
		code:    cmd.ProcessState.ExitCode(),
		seconds: took.Seconds(),
	}
}

// mustRun is launch for a job that must pass.
func (v *versus) mustRun(s side, processes int, line string) outcome {
	o := v.launch(s, processes, line, v.shareGPU)
	if o.code != 0 {
		fatal(fmt.Errorf("%s in %s exited %d:\n%s%s", line, v.folders[s], o.code, o.stdout, o.stderr))
	}
	return o
}

// alternate calls measure for both sides in each run. It swaps which goes first, so that neither gains by its place.
func (v *versus) alternate(measure func(s side)) {
	first, second := nccltests, ours
	for range v.runs {
		measure(first)
		measure(second)
		first, second = second, first
	}
}

// path returns the absolute path of a file in one side's folder.
func (v *versus) path(s side, name string) string {
	path, err := filepath.Abs(filepath.Join(v.folders[s], name))
	if err != nil {
		fatal(err)
	}
	return path
}

// tempDir makes a folder, which the caller removes.
func tempDir() string {
	dir, err := os.MkdirTemp("", "versus")
	if err != nil {
		fatal(err)
	}
	return dir
}

func writeFile(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		fatal(err)
	}
}
