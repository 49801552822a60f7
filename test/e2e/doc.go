// Package e2e tests the built command as its users run it: on the host back end, or in the GPU suite on real NCCL.
package e2e
