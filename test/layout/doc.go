// Package layout tests the shape of the module: which packages may import which, and which must build without cgo.
package layout
