// Package e2e tests the built command as its users run it: on the host back end, or in the GPU suite on real NCCL.
//
// A test runs a command line and then makes assertions about its outcome:
//
//	run(t, 2, "ncclrun -e 1K --json r.json").exits(0).says("PASSED")
//
// harness_test.go starts commands, and outcome_test.go holds the assertions. Every other file covers one subject.
// Tests named TestFault stop and kill ranks, so on a GPU they must not run under MPS.
package e2e
