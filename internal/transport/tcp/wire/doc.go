// Package wire is the code that protoc generates from wire.proto. CONTRIBUTING.md says how to make it again.
package wire
