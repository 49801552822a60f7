package perhost

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// counterVariable marks a process that CountGPUs started.
const counterVariable = "NCCLRUN_COUNTS_GPUS"

// CountGPUs asks a child process, because a sick driver can hang or crash its caller, and no watchdog runs yet.
// It waits for the limit at most, or for ever if that is 0.
func CountGPUs(limit time.Duration) (int, error) {
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	answerIn, answerOut, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer answerIn.Close()

	child := exec.Command(program)
	child.Env = append(os.Environ(), counterVariable+"=1")
	child.ExtraFiles = []*os.File{answerOut}
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = child.Start()
	_ = answerOut.Close() // The read below now ends if the child dies.
	if err != nil {
		return 0, err
	}
	defer func() {
		_ = child.Process.Kill()
		go func() { _ = child.Wait() }() // A process that is stuck inside the driver may never end.
	}()

	if limit > 0 {
		if err := answerIn.SetReadDeadline(time.Now().Add(limit)); err != nil {
			return 0, err
		}
	}
	var gpus int
	_, err = fmt.Fscanln(answerIn, &gpus)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, fmt.Errorf("the driver did not answer within %s", limit)
	case err != nil:
		return 0, errors.New("the process that asked the driver died")
	}
	return gpus, nil
}

// IsCounter reports whether CountGPUs started this process, whose only job is then to call SendCount.
func IsCounter() bool { return os.Getenv(counterVariable) != "" }

// SendCount answers the CountGPUs that started this process.
func SendCount(gpus int) error {
	if _, err := fmt.Fprintln(os.NewFile(parentDescriptor, "the count"), gpus); err != nil {
		return fmt.Errorf("%s is for ncclrun's own use: %w", counterVariable, err)
	}
	return nil
}
