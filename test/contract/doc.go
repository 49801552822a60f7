// Package contract holds tests that fail if something that a release promised is removed or changed: the exported
// API, flags, environment variables, phase names, exit codes and file formats. Additions pass.
//
// The tests use only the public packages and the built program, so they do not change when the code behind those
// does. The one exception is decode_test.go. If a test here fails, mend the program, not the test or its data.
package contract
