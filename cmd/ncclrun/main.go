// Command ncclrun runs, verifies and times NCCL collectives across a cluster. See ncclrun --help.
package main

import (
	"os"

	"github.com/ncclrun/ncclrun/internal/cli"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

func main() { mpi.Exit(cli.Run(os.Args, os.Stdout, os.Stderr)) }
