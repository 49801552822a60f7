package job

import "time"

// ConnectAllowance is what is added to a time limit for work in which NCCL connects ranks, and shows no progress.
// It is the limit again for every full 128 ranks, since an alltoall connects each with every other.
func ConnectAllowance(limit time.Duration, ranks int) time.Duration {
	return limit * time.Duration(ranks/128)
}

// AllowConnecting extends the job's timeout by ConnectAllowance, until done is called.
func (j *Job) AllowConnecting(ranks int) (done func()) {
	j.watchdog.Extend(ConnectAllowance(j.Timeout(), ranks))
	return func() {
		j.Tick()
		j.watchdog.Extend(0)
	}
}

// ExtendedTimeout is Timeout with any allowance that is in force.
func (j *Job) ExtendedTimeout() time.Duration { return j.watchdog.Timeout() }
