package bootstrap

import "github.com/ncclrun/ncclrun/internal/transport/launcher"

// Launch is what the launcher says of this process, before MPI starts. Its zero value means no launcher.
type Launch struct {
	Launcher   string
	Rank, Size int
}

// Launched reads the launcher's environment variables.
func Launched() Launch { return Launch(launcher.Detect()) }
