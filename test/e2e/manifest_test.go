package e2e

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These tests run the commands and variables of deploy/kubernetes on test hosts, each of which stands for a pod.

// object holds the fields, of any kind of Kubernetes object, that decide what its pods run and are called.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     objectSpec
}

type objectSpec struct {
	// A Service has these.
	ClusterIP string `yaml:"clusterIP"`
	Selector  map[string]string
	// A Job has these.
	CompletionMode           string `yaml:"completionMode"`
	Completions, Parallelism int
	Template                 podTemplate
	// A JobSet has this.
	ReplicatedJobs []struct {
		Name     string
		Template struct{ Spec objectSpec }
	} `yaml:"replicatedJobs"`
	// An MPIJob has this.
	MPIReplicaSpecs map[string]struct{ Template podTemplate } `yaml:"mpiReplicaSpecs"`
}

type podTemplate struct {
	Spec struct {
		Subdomain      string
		Containers     []container
		InitContainers []container `yaml:"initContainers"`
	}
}

type container struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   *struct {
			SecretKeyRef secretKey `yaml:"secretKeyRef"`
			FieldRef     *struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Resources struct{ Limits map[string]string }
}

type secretKey struct{ Name, Key string }

func manifestPath(t *testing.T, name string) string {
	return filepath.Join(testenv.Root(t), "deploy/kubernetes", name)
}

// readManifest gives a file's objects by their kind.
func readManifest(t *testing.T, name string) map[string]object {
	t.Helper()
	objects := map[string]object{}
	decoder := yaml.NewDecoder(strings.NewReader(read(t, manifestPath(t, name))))
	for {
		var next object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		testenv.Must(t, err)
		objects[next.Kind] = next
	}
}

// secretCommand gives the line in a manifest's opening comment that makes its Secret.
func secretCommand(t *testing.T, name string) string {
	t.Helper()
	testenv.NeedCommand(t, "openssl")
	line := regexp.MustCompile(`kubectl create secret .*`).FindString(read(t, manifestPath(t, name)))
	if line == "" {
		t.Fatalf("%s does not say how to make its Secret", name)
	}
	return line
}

// makeSecrets runs that line with a kubectl that only prints its arguments, and gives what it would have stored.
func makeSecrets(t *testing.T, name string) map[secretKey]string {
	t.Helper()
	o := shell(t, `kubectl() { echo "$@"; }; `+secretCommand(t, name)).exits(0)
	form := regexp.MustCompile(`^create secret generic (\S+) --from-literal=(\w+)=(\S+)\n$`)
	made := form.FindStringSubmatch(o.stdout)
	if made == nil {
		o.fail("the command makes no Secret from one literal")
	}
	return map[secretKey]string{{Name: made[1], Key: made[2]}: made[3]}
}

// jobUID stands for the id that Kubernetes gives a Job.
const jobUID = "0b5e-41d7"

// commandLine gives the container's command under env, with its variables and more NAME=value settings, on a node.
// It adds only what a host with no GPU needs: the back end, and a small size. A check's speed is not judged.
func (c container) commandLine(t *testing.T, node string, secrets map[secretKey]string, settings ...string) []string {
	t.Helper()
	fields := map[string]string{"spec.nodeName": node, "metadata.labels['batch.kubernetes.io/controller-uid']": jobUID}
	env := append([]string{"env", "NCCLRUN_BACKEND=host"}, settings...)
	for _, variable := range c.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			variable.Value = fields[from.FieldRef.FieldPath]
		default:
			variable.Value = secrets[from.SecretKeyRef]
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	small := "-e 64K"
	if slices.Contains(c.Args, "check") {
		small = anySpeed
	}
	return slices.Concat(env, c.Command, c.Args, strings.Fields(small))
}

// newPods makes hosts that have the image's programs on their PATH.
func newPods(t *testing.T, n int) *testcluster.Cluster {
	c := testcluster.New(t, n)
	const forward = "#!/bin/sh\nexec '%s' \"$@\"\n"
	c.Install("ncclrun", fmt.Sprintf(forward, program(t, "ncclrun")))
	c.Install("ncclrun-mpirun", fmt.Sprintf(forward, filepath.Join(testenv.Root(t), "scripts/mpirun.sh")))
	return c
}

// withReportFromLog takes r.json out of a pod's log, as docs/containers.md says to.
func (o *outcome) withReportFromLog() *outcome {
	o.t.Helper()
	sed := exec.Command("sed", "-n", "/^{/,/^}/p")
	sed.Stdin = strings.NewReader(o.stdout)
	report, err := sed.Output()
	testenv.Must(o.t, err)
	testenv.WriteFile(o.t, o.path("r.json"), string(report), 0o644)
	return o
}

// runIndexedJob runs a Job of two pods. nameInDNS is a format that takes a pod's index.
// The second pod starts first, and no name resolves until both have started. The outcome is the first pod's.
func runIndexedJob(t *testing.T, file string, job objectSpec, nameInDNS string) *outcome {
	if job.CompletionMode != "Indexed" || job.Completions != 2 || job.Parallelism != 2 {
		t.Fatalf("the Job is not two indexed pods that run at once: %+v", job)
	}
	c := newPods(t, 2)
	secrets := makeSecrets(t, file)
	pod := func(index int) *exec.Cmd {
		setting := fmt.Sprint("JOB_COMPLETION_INDEX=", index)
		argv := job.Template.Spec.Containers[0].commandLine(t, fmt.Sprintf("w%d.example", index), secrets, setting)
		return c.Hosts[index].Command(append(argv, "--healthy-file=good")...)
	}
	awaitStart := func(index int) {
		await(t, "a pod to start", func() bool { return len(c.Hosts[index].Processes("ncclrun")) > 0 })
	}

	var first *outcome
	second := finish(t, pod(1), func(func() string) {
		awaitStart(1)
		first = finish(t, pod(0), func(func() string) {
			awaitStart(0)
			for index, host := range c.Hosts {
				host.Alias(fmt.Sprintf(nameInDNS, index))
			}
		})
	})
	first.withReportFromLog().exits(0).passedOn(c, c.Names()...)
	second.exits(0)
	wantEqual(first, "the healthy nodes", first.file("good"), "w0.example,w1.example\n")
	wantEqual(first, "the job's id", first.report().JobID, jobUID)
	return first
}

func TestTheIndexedJobsCommand(t *testing.T) {
	hostOnly(t)
	objects := readManifest(t, "job.yaml")
	job, service := objects["Job"], objects["Service"]

	// A pod is in DNS only if a headless Service selects it, and has the name of its subdomain.
	subdomain := job.Spec.Template.Spec.Subdomain
	selected := service.Spec.Selector["batch.kubernetes.io/job-name"]
	if service.Spec.ClusterIP != "None" || selected != job.Metadata.Name || service.Metadata.Name != subdomain {
		t.Fatalf("the Service does not put the Job's pods in DNS: %+v", service)
	}
	runIndexedJob(t, "job.yaml", job.Spec, job.Metadata.Name+"-%d."+subdomain)
}

func TestTheJobSetsCommand(t *testing.T) {
	hostOnly(t)
	set := readManifest(t, "jobset.yaml")["JobSet"]
	job := set.Spec.ReplicatedJobs[0]
	nameInDNS := set.Metadata.Name + "-" + job.Name + "-0-%d." + set.Metadata.Name
	runIndexedJob(t, "jobset.yaml", job.Template.Spec, nameInDNS)
}

func TestTheMPIJobsLauncherWaitsForDNS(t *testing.T) {
	hostOnly(t)
	c := newPods(t, 2)
	launcher := readManifest(t, "mpijob.yaml")["MPIJob"].Spec.MPIReplicaSpecs["Launcher"].Template.Spec.Containers[0]
	settings := append(c.WrapperEnv(testcluster.OpenMPI(t)), "NCCLRUN_BIN="+program(t, "ncclrun"))
	argv := launcher.commandLine(t, "", nil, settings...)
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "/etc/mpi/hostfile", "hostfile")
	}
	testenv.WriteFile(t, filepath.Join(c.Dir, "hostfile"), "node1.job.svc slots=2\nnode2.job.svc slots=2\n", 0o644)

	c.Hosts[0].Alias("node1.job.svc")
	o := finish(t, c.Head.Command(argv...), func(func() string) {
		await(t, "the launcher to wait", func() bool { return len(c.Head.Processes("sleep")) > 0 })
		c.Hosts[1].Alias("node2.job.svc")
	})
	o.withReportFromLog().exits(0).passedOn(c, "node1", "node1", "node2", "node2")
}

func TestStandInTheInitContainerNamesItsNode(t *testing.T) {
	hostOnly(t)
	pod := readManifest(t, "init-container.yaml")["Job"].Spec.Template.Spec
	check := pod.InitContainers[0]
	const gpus = "nvidia.com/gpu"
	if own, training := check.Resources.Limits[gpus], pod.Containers[0].Resources.Limits[gpus]; own != training {
		t.Errorf("the check gets %q GPUs, and the training %q", own, training)
	}

	c := newPods(t, 1)
	lastLineOn := func(machine *standin.Host, code int) (*outcome, string) {
		argv := check.commandLine(t, "w7.example", nil, "NCCLRUN_BACKEND=nccl")
		cmd := c.Hosts[0].Command(argv...)
		cmd.Env = machine.Environ(cmd.Env)
		o := finish(t, cmd, nil).exits(code)
		lines := slices.Collect(strings.Lines(o.stdout))
		return o, lines[len(lines)-1]
	}

	o, last := lastLineOn(standin.Install(t, nodeOf(2)), 0)
	wantNoText(o, "the end of a healthy node's log", last, "w7.example")
	o, last = lastLineOn(nodeWithBadGPU(t, 2, 1), exitBadVerdict)
	wantText(o, "the end of the log", last, "w7.example ncclrun check: failed_rank: rank 1 ")
}
