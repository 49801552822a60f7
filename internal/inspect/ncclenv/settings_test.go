package ncclenv

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func sources(files map[string]string, environ ...string) Sources {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return Sources{Environ: environ, Root: root, Dir: "/job", AccountHome: "/account"}
}

func TestWhichFileIsReadDependsOnTheRelease(t *testing.T) {
	files := map[string]string{
		"account/.nccl.conf": "NCCL_ALGO=account\n", "home/.nccl.conf": "NCCL_ALGO=home\n", "job/my.conf": "NCCL_ALGO=named",
		"etc/nccl.conf": "NCCL_ALGO=system\nNCCL_PROTO=LL\n",
	}
	for _, c := range []struct {
		version int
		env     string
		want    Setting
	}{
		{22203, "NCCL_CONF_FILE=my.conf", Setting{"NCCL_ALGO", "account", "/account/.nccl.conf:1"}},
		{22304, "NCCL_CONF_FILE=my.conf", Setting{"NCCL_ALGO", "named", "/job/my.conf:1"}},
		{22304, "NCCL_CONF_FILE=/absent", Setting{"NCCL_ALGO", "system", "/etc/nccl.conf:1"}},
		{22907, "HOME=/home", Setting{"NCCL_ALGO", "account", "/account/.nccl.conf:1"}},
		{23003, "HOME=/home", Setting{"NCCL_ALGO", "home", "/home/.nccl.conf:1"}},
		{0, "NCCL_ALGO=", Setting{"NCCL_ALGO", "", "environment"}},
	} {
		s := Resolve(sources(files, c.env), c.version)
		if got := s.List()[0]; got != c.want || s.Get("NCCL_PROTO") != "LL" {
			t.Errorf("%d with %s: got %v, want %v and the system's NCCL_PROTO", c.version, c.env, s.List(), c.want)
		}
	}
}

func TestProblems(t *testing.T) {
	for _, c := range []struct {
		version    int
		conf, want string
	}{
		{0, "# NCCL_ALGO = Ring\n\nNCCL_SOCKET_IFNAME==ens1f0\nNCCL_IB_TC=0x60 # lossless\nNCCL_HOME=/x\nNCCL_FASTRAK_NUM_FLOWS=2\nRCCL_DEBUG=1", ""},
		{23003, "NCCL_ALGO=Ring\r\n", ""},
		{22907, "NCCL_ALGO=Ring\r\n", `NCCL_ALGO="Ring\r" (/etc/nccl.conf:1): NCCL takes the carriage return`},
		{0, `NCCL_ALGO="Ring"`, "takes the quotes"},
		{0, "NCCL_ALGO=Ring ", "takes the space"},
		{0, "NCCL_ALGO=Ring # fastest", "takes the comment"},
		{0, "NCCL_ALGO = Ring", "does not set NCCL_ALGO"},
		{0, "NCCL_ALGO: Ring", "has no ="},
		{0, "export NCCL_ALGO=Ring", "no shell script"},
		{0, "\ufeffNCCL_ALGO=Ring", "byte order mark"},
		{0, "\xff\xfeN\x00C\x00", "UTF-16"},
		{0, "NCCL_ALGO=Ring\nNCCL_ALGO=Tree", "keeps the value of /etc/nccl.conf:1"},
		{0, "NCCL_IB_DISABLE=true", "reads this as 0"},
		{0, "NCCL_BUFFSIZE=4M", "reads this as 4"},
		{0, "NCCL_SOCKET_IFNAMES=eth0", "mean NCCL_SOCKET_IFNAME?"},
		{0, "NCCL_DISABLE_P2P=1", "mean NCCL_P2P_DISABLE?"},
		{0, "NCLL_DEBUG=INFO", "mean NCCL_DEBUG?"},
		{0, "nccl_debug=INFO", "mean NCCL_DEBUG?"},
		{0, strings.Repeat("#\n", maxFileBytes), "larger than 256 KiB"},
	} {
		problems := Resolve(sources(map[string]string{"etc/nccl.conf": c.conf}), c.version).Problems()
		if got := fmt.Sprint(problems); len(problems) != min(len(c.want), 1) || !strings.Contains(got, c.want) {
			t.Errorf("%.60q: got %s, want %q", c.conf, got, c.want)
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"NCCL_PLUGIN_TOKEN", "NCCL_API_KEY", "NCCL_PASSWORD", "NCCL_SOCKET_MAGIC", "AWS_SECRET", "OTHER"}).Draw(t, "name")
		form := rapid.SampledFrom([]string{"%s=%s", "export %s=%s", "%s = %s", "%s: %s", "%s=\"%s\"\r", "%s=%s ", "%s %s=="}).Draw(t, "form")
		line := fmt.Sprintf(form, name, "hunter2")
		s := Resolve(sources(map[string]string{"etc/nccl.conf": line}, line, "NCCL_PLUGIN_URL=https://me:hunter2@host/"), 22203)
		if shown := fmt.Sprint(s.List(), s.Problems(), s.Comparable()); strings.Contains(shown, "hunter2") {
			t.Fatal(shown)
		}
	})
	for _, name := range knownNames() {
		if Shown(name, "1") != "1" && name != "NCCL_SOCKET_MAGIC" {
			t.Errorf("%s is hidden, but is no secret", name)
		}
	}
}

func TestComparableLeavesOutWhatDiffersOnPurpose(t *testing.T) {
	got := Resolve(sources(nil, "NCCL_HOSTID=a", "NCCL_DEBUG_FILE=/x", "NCCL_TESTS_DEVICE=1", "NCCL_IB_HCA=mlx5_3", "NCCL_ALGO=Ring", "NCCL_PROTO="), 0).Comparable()
	if diff := cmp.Diff(map[string]string{"NCCL_IB_HCA": "set", "NCCL_ALGO": "Ring"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSocketInterfaces(t *testing.T) {
	nic := func(name string, running bool, address string) Interface {
		return Interface{name, running, []netip.Prefix{netip.MustParsePrefix(address)}}
	}
	host := []Interface{
		nic("lo", true, "127.0.0.1/8"), nic("six0", true, "2001:db8::1/64"), nic("virbr0", true, "192.168.122.1/24"),
		nic("ens1f0", true, "10.0.0.1/24"), nic("ens1f0np0", true, "10.1.0.1/24"), nic("ib0", false, "10.2.0.1/24"),
		nic("docker0", true, "172.17.0.1/16"), {Name: "ib1", Running: true},
	}
	for _, c := range []struct {
		version   int
		env, want string
	}{
		{22703, "", "ib0"},
		{22803, "", "ens1f0 ens1f0np0 six0"},
		{0, "NCCL_SOCKET_IFNAME=ens1f0", "ens1f0 ens1f0np0"},
		{0, "NCCL_SOCKET_IFNAME==ens1f0", "ens1f0"},
		{0, "NCCL_SOCKET_IFNAME=^=ens1f0,lo,six0", "virbr0 ens1f0np0 docker0"},
		{0, "NCCL_SOCKET_IFNAME=docker, lo", "docker0"},
		{0, "NCCL_SOCKET_IFNAME=eth", ""},
		{0, "NCCL_SOCKET_FAMILY=AF_INET6", "six0"},
		{0, "NCCL_COMM_ID=10.1.0.9:5000", "ens1f0np0"},
	} {
		var names []string
		for _, found := range Resolve(sources(nil, c.env), c.version).SocketInterfaces(host) {
			names = append(names, found.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%d with %s: got %q, want %q", c.version, c.env, got, c.want)
		}
	}
}

func TestUsesRDMAPort(t *testing.T) {
	for env, want := range map[string]bool{
		"": true, "NCCL_IB_HCA=mlx5_1": true, "NCCL_IB_HCA==mlx5_1": false, "NCCL_IB_HCA=mlx5_10:2": false, "NCCL_IB_HCA==mlx5_0,mlx5_10:1": true,
		"NCCL_IB_HCA=^mlx5": false, "NCCL_IB_DISABLE=1": false, "NCCL_IB_DISABLE=true": true, "NCCL_NET=Socket": false,
	} {
		if got := Resolve(sources(nil, env), 0).UsesRDMAPort("mlx5_10", 1); got != want {
			t.Errorf("%s: got %v", env, got)
		}
	}
}
