package joblog

import "fmt"

// The numbers of signals on Linux, where the job ran.
const (
	sigInt   = 2
	sigAbort = 6
	sigBus   = 7
	sigKill  = 9
	sigSegv  = 11
	sigTerm  = 15
)

// signals has each one's name, and the words in which srun reports it.
var signals = map[int]struct{ name, words string }{
	1:        {"SIGHUP", "Hangup"},
	sigInt:   {"SIGINT", "Interrupt"},
	4:        {"SIGILL", "Illegal instruction"},
	sigAbort: {"SIGABRT", "Aborted"},
	sigBus:   {"SIGBUS", "Bus error"},
	8:        {"SIGFPE", "Floating point exception"},
	sigKill:  {"SIGKILL", "Killed"},
	10:       {"SIGUSR1", "User defined signal 1"},
	sigSegv:  {"SIGSEGV", "Segmentation fault"},
	12:       {"SIGUSR2", "User defined signal 2"},
	sigTerm:  {"SIGTERM", "Terminated"},
}

// exitStatus gives an exit code, or minus a signal. It takes a code's digits, or else a signal's name or words, and
// gives 0 if it knows neither.
func exitStatus(code, signal string) int {
	if code == "" {
		for n, known := range signals {
			if signal == known.name || signal == known.words {
				return -n
			}
		}
		return 0
	}

	// A shell between the launcher and the program turns a signal into this code.
	const shellSignal = 128
	status := number(code)
	if _, known := signals[status-shellSignal]; known {
		return shellSignal - status
	}
	return status
}

func signalName(n int) string {
	if known, found := signals[n]; found {
		return known.name
	}
	return fmt.Sprint("signal ", n)
}
