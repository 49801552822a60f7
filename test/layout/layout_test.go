package layout

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

const module = "github.com/ncclrun/ncclrun/"

// layers lists the folders from the top down. A package may import only from its own layer and from those below.
var layers = [][]string{
	{"cmd", "examples", "scripts", "test"},
	{"internal/testutil", "internal/tools"},
	{"internal/cli"},
	{"internal/command"},
	{"internal/measure"},
	{"internal/job"},
	{"internal/format"},
	{"internal/nccltests"},
	{"internal/backend"},
	{"internal/inspect"},
	{"trace", "bootstrap", "collectives"},
	{"gpu"},
	{"hosthash"},
	{"internal/transport"},
	{"internal/sys"},
	{"internal/model"},
}

// forbidden are the imports that go down the layers, and are wrong all the same.
var forbidden = []struct{ from, to, because string }{
	{from: "cmd", to: "internal/testutil", because: "test code is never shipped"},
	{from: "examples", to: "internal", because: "users' programs cannot import it"},
	{from: "collectives", to: "bootstrap", because: "the library works without MPI"},
	{from: "collectives", to: "internal/transport/mpi", because: "the library works without MPI"},
	{from: "collectives", to: "internal/sys/mpi", because: "the library works without MPI"},
	{from: "gpu", to: "internal/transport/mpi", because: "the library works without MPI"},
	{from: "gpu", to: "internal/sys/mpi", because: "the library works without MPI"},
}

// withoutCgo are the folders of plans, results, judges, readers and writers.
var withoutCgo = []string{
	"internal/model", "internal/format", "internal/nccltests", "internal/command/check/judge",
	"internal/transport/hostlist", "internal/inspect/topology",
	"internal/inspect/hang", "internal/inspect/pace", "internal/inspect/joblog",
}

type goPackage struct {
	ImportPath              string
	Standard                bool
	Imports, Deps, CgoFiles []string
}

// list gives the module's packages and their dependencies. The module's own are named by folder.
func list(t *testing.T) (own []goPackage, byPath map[string]goPackage) {
	t.Helper()
	cmd := exec.Command("go", "list", "-tags=mpi", "-deps", "-json=ImportPath,Standard,Imports,Deps,CgoFiles", "./...")
	cmd.Dir, cmd.Stderr = testenv.Root(t), os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	byPath = map[string]goPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		byPath[p.ImportPath] = p
		if folder, isOwn := strings.CutPrefix(p.ImportPath, module); isOwn {
			p.ImportPath = folder
			own = append(own, p)
		}
	}
	if len(own) == 0 {
		t.Fatalf("go list found no package of %s", module)
	}
	return own, byPath
}

func isUnder(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return isUnder(path, folders...) })
}

// commandOf names the subcommand that a package belongs to, if any.
func commandOf(path string) string {
	rest, isCommand := strings.CutPrefix(path, "internal/command/")
	if !isCommand {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// refusal says why one package may not import another. It is empty if it may.
func refusal(from, to string) string {
	for _, e := range forbidden {
		if isUnder(from, e.from) && isUnder(to, e.to) {
			return e.because
		}
	}
	if a, b := commandOf(from), commandOf(to); a != "" && b != "" && a != b {
		return "commands do not import each other"
	}
	if layerOf(to) < layerOf(from) {
		return "that is a higher layer"
	}
	return ""
}

func TestImportsGoDownTheLayers(t *testing.T) {
	own, _ := list(t)
	for _, p := range own {
		if layerOf(p.ImportPath) < 0 {
			t.Errorf("%s is in no layer", p.ImportPath)
			continue
		}
		for _, path := range p.Imports {
			imported, isOwn := strings.CutPrefix(path, module)
			if why := refusal(p.ImportPath, imported); isOwn && why != "" {
				t.Errorf("%s must not import %s: %s", p.ImportPath, imported, why)
			}
		}
	}
}

func TestWrongImportsAreRefused(t *testing.T) {
	for from, to := range map[string]string{
		"internal/model/plan":    "gpu",
		"internal/command/soak":  "internal/command/check/judge",
		"collectives":            "bootstrap",
		"internal/format/table":  "internal/job",
		"internal/cli":           "internal/testutil/standin",
		"internal/transport/mpi": "bootstrap",
	} {
		if refusal(from, to) == "" {
			t.Errorf("%s may import %s", from, to)
		}
	}
}

// The standard library's packages are left out of the count, as they all build without cgo too.
func TestPlansResultsReadersAndWritersNeedNoCgo(t *testing.T) {
	own, byPath := list(t)
	for _, p := range own {
		if !isUnder(p.ImportPath, withoutCgo...) {
			continue
		}
		for _, path := range append(p.Deps, module+p.ImportPath) {
			if dependency := byPath[path]; !dependency.Standard && len(dependency.CgoFiles) > 0 {
				t.Errorf("%s needs cgo for %s", p.ImportPath, path)
			}
		}
	}
}

func TestTheArchitecturePageNamesEveryPackage(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	own, _ := list(t)
	for _, p := range own {
		if isUnder(p.ImportPath, "examples") { // docs/library.md lists them.
			continue
		}
		if name := strings.TrimPrefix(p.ImportPath, "internal/"); !bytes.Contains(page, []byte("`"+name+"`")) {
			t.Errorf("docs/architecture.md does not name `%s`", name)
		}
	}
}
