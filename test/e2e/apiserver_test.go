package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// customResources has the definitions of JobSet and MPIJob, by the Go module that holds each.
var customResources = map[string]string{
	"sigs.k8s.io/jobset@v0.11.0":              "config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml",
	"github.com/kubeflow/mpi-operator@v0.8.2": "manifests/base/kubeflow.org_mpijobs.yaml",
}

// moduleDir downloads a module that this one does not depend on, and gives its folder.
func moduleDir(t *testing.T, module string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `go mod download "$0"; go list -m -f '{{.Dir}}' "$0"`, module)
	cmd.Dir = t.TempDir()
	return strings.TrimSpace(finish(t, cmd, nil).exits(0).stdout)
}

// startAPIServer starts a server on a cluster's head. It returns a function that runs a script there, with kubectl.
func startAPIServer(t *testing.T, c *testcluster.Cluster) (onServer func(script string) *outcome) {
	tools := filepath.Join(testenv.Tool(t, "kubernetes"), "bin")
	onServer = func(script string) *outcome {
		const prelude = `PATH=$0:$PATH; export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/cache; `
		return onHead(t, c, []string{"bash", "-ec", prelude + script, tools})
	}
	onServer(filepath.Join(testenv.Root(t), "test/e2e/testdata/apiserver.sh")).exits(0)
	return onServer
}

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	hostOnly(t)
	onServer := startAPIServer(t, testcluster.New(t, 0))
	for module, file := range customResources {
		onServer("kubectl create -f " + filepath.Join(moduleDir(t, module), file)).exits(0)
	}
	onServer("kubectl wait --for=condition=Established crd --all").exits(0)
	onServer(secretCommand(t, "job.yaml")).exits(0)

	const apply = "kubectl apply --dry-run=server --validate=strict --warnings-as-errors -f -"
	manifests, err := filepath.Glob(manifestPath(t, "*"))
	testenv.Must(t, err)
	for _, path := range manifests {
		onServer(apply + " <" + path).exits(0).says("ncclrun created")
		// A field deep in the pod shows that the whole schema is applied.
		onServer("sed s/mountPath/mountAt/ " + path + " | " + apply).exits(1).says(`unknown field .*mountAt`)
	}
}
