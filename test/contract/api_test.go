package contract

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/ncclrun/ncclrun/"

// The API is the same with and without MPI, so one listing serves both builds.
func TestExportedAPI(t *testing.T) {
	t.Parallel()
	const listing = "testdata/api.txt"
	for _, tags := range []string{"-tags=mpi", "-tags="} {
		t.Run(tags, func(t *testing.T) {
			packages := loadPackages(t, tags, "bootstrap", "collectives", "gpu", "hosthash", "trace")
			released := entries(read(t, listing))
			requireListing(t, listing, listAPI(module, packages, released))
		})
	}
}

// loadPackages reads the types of the module's packages from what the compiler exports.
func loadPackages(t *testing.T, tags string, names ...string) []*types.Package {
	t.Helper()
	cmd := exec.Command("go", "list", tags, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range names {
		cmd.Args = append(cmd.Args, module+name)
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	exports := map[string]string{}
	for _, line := range entries(string(output)) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	var packages []*types.Package
	for _, name := range names {
		pkg, err := compiled.Import(module + name)
		must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// The sample is a public package and a private one that it imports, parted by a line of dashes.
const sampleAPI = `package public
import "sample/private"
var _ private.Unused
type Error = private.Error
type Team interface{ Rank() int }
type Number interface{ ~int | ~uint }
type Options struct{ Size int }
func (Options) Check() error { return nil }
const Limit = 8
func Open[T Number](name string, sizes ...T) *Error { return nil }
---
package private
type Unused int
type Error struct{ Code Code; Text string }
func (*Error) Error() string { return "" }
type Code int
func (Code) Name() string { return "" }
`

func TestAPIListingTellsBreaksFromAdditions(t *testing.T) {
	t.Parallel()
	const alias = "type Error = private.Error"
	const definition = `type Error struct{ Code Status; Text string }
		func (*Error) Error() string { return "" }
		type Status int
		func (Status) Name() string { return "" }`
	cases := []struct {
		name, old, replacement string
		lost                   string // part of a line that must be reported, or empty if the change is compatible
	}{
		{"an alias becomes a definition", alias, definition, ""},
		{"a field's type gets a public name", alias, alias + "; type Code = private.Code", ""},
		{"a type gets a second name", alias, alias + "; type Another = Options", ""},
		{"a field is added", "Size int", "Size, Count int", ""},
		{"a parameter is renamed", "name string", "path string", ""},
		{"a constraint is widened", "~uint", "~uint | ~int8", ""},
		{"a function is removed", "func Open", "func open", "public.Open: func"},
		{"a parameter changes", "name string", "name []byte", "public.Open: func"},
		{"a constant changes", "Limit = 8", "Limit = 9", "public.Limit: const"},
		{"an aliased type loses a field", "; Text string", "", "public.Error.Text: field"},
		{"a field's private type loses a method", "Name()", "name()", "Name: method"},
		{"a field's private type changes", "type Code int", "type Code int8", "type int"},
		{"a struct stops being comparable", "Size int", "Size int; list []int", "public.Options: comparable"},
		{"a method needs a pointer", "(Options) Check", "(*Options) Check", "callable on a value"},
		{"an interface gains a method", "Rank() int", "Rank() int; Size() int", "public.Team: implemented"},
		{"an interface gains a private method", "Rank() int", "Rank() int; seal()", "public.Team: implemented"},
		{"a constraint is narrowed", "~uint", "~int8", "permits ~uint"},
	}
	released := listSample(t, sampleAPI, nil)
	for _, c := range cases {
		if !strings.Contains(sampleAPI, c.old) {
			t.Fatalf("%s: the sample has no %q to replace", c.name, c.old)
		}
		changed := strings.Replace(sampleAPI, c.old, c.replacement, 1)
		lost := strings.Join(missing(released, listSample(t, changed, released)), "\n")
		if c.lost == "" && lost != "" {
			t.Errorf("%s: that is compatible, but these lines are reported:\n%s", c.name, lost)
		}
		if !strings.Contains(lost, c.lost) {
			t.Errorf("%s: no line with %q is reported, only:\n%s", c.name, c.lost, lost)
		}
	}
}

// onePackage imports the same package whatever is asked for.
type onePackage struct{ pkg *types.Package }

func (o onePackage) Import(string) (*types.Package, error) { return o.pkg, nil }

func listSample(t *testing.T, sample string, released []string) []string {
	t.Helper()
	check := func(path, source string, imported *types.Package) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, 0)
		must(t, err)
		config := types.Config{Importer: onePackage{imported}}
		pkg, err := config.Check(path, files, []*ast.File{file}, nil)
		must(t, err)
		return pkg
	}
	publicSource, privateSource, _ := strings.Cut(sample, "---")
	private := check("sample/private", privateSource, nil)
	public := check("sample/public", publicSource, private)
	return listAPI("sample/", []*types.Package{public}, released)
}
