package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// daemonSet is what running the shipped manifest takes.
type daemonSet struct {
	configMap struct {
		Metadata struct{ Name string }
		Data     map[string]string
	}
	pod podSpec
}

type podSpec struct {
	Containers []struct {
		Command []string
		Env     []struct{ Name string }
		Mounts  []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
		Security struct {
			User *int `yaml:"runAsUser"`
		} `yaml:"securityContext"`
	}
	Volumes []volume
}

type volume struct {
	Name      string
	ConfigMap struct{ Name string } `yaml:"configMap"`
	HostPath  struct{ Path string } `yaml:"hostPath"`
}

func readDaemonSet(t *testing.T) *daemonSet {
	var set daemonSet
	var workload struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	documents := yaml.NewDecoder(bytes.NewReader(readSource(t, "deploy", "kubernetes", "trailcount.yaml")))
	require.NoError(t, documents.Decode(&set.configMap))
	require.NoError(t, documents.Decode(&workload))
	set.pod = workload.Spec.Template.Spec
	require.Equal(t, new(0), set.pod.Containers[0].Security.User, "only root can read the kubelet's logs")
	return &set
}

// node has a folder for its own files, and one for what the agent's container sees of them.
type node struct {
	t               *testing.T
	name            string
	root, container string
	lines           loggen.Generator
}

func newNode(t *testing.T, name string) *node {
	n := &node{t: t, name: name, root: t.TempDir(), container: t.TempDir(), lines: loggen.New(1)}
	require.NoError(t, os.MkdirAll(n.root+"/var/log/containers", 0o755))
	return n
}

// mount gives the container its volumes as links, and returns what moves their paths into its folder.
func (n *node) mount(set *daemonSet) *strings.Replacer {
	moves := []string{"/usr/bin/trailcount", binary}
	for _, mount := range set.pod.Containers[0].Mounts {
		moves = append(moves, mount.Path, n.container+mount.Path)
	}
	paths := strings.NewReplacer(moves...)

	require.NoError(n.t, os.RemoveAll(n.container))
	for _, mount := range set.pod.Containers[0].Mounts {
		v := set.pod.Volumes[slices.IndexFunc(set.pod.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		source := n.root + v.HostPath.Path
		if v.ConfigMap.Name == set.configMap.Metadata.Name {
			source = n.t.TempDir()
			for name, text := range set.configMap.Data {
				testbed.WriteFile(n.t, source, name, paths.Replace(text))
			}
		}
		require.NoError(n.t, os.MkdirAll(source, 0o755))
		require.NoError(n.t, os.MkdirAll(filepath.Dir(n.container+mount.Path), 0o755))
		require.NoError(n.t, os.Symlink(source, n.container+mount.Path))
	}
	return paths
}

// run starts the container's command, with our own value for each of its variables.
func (n *node) run(set *daemonSet, addresses map[string]string) *testbed.Process {
	container := set.pod.Containers[0]
	paths := n.mount(set)
	var args []string
	for _, arg := range container.Command[1:] {
		args = append(args, paths.Replace(arg))
	}
	// Only the pace is not the manifest's.
	conf := args[len(args)-1]
	text, err := os.ReadFile(conf)
	require.NoError(n.t, err)
	quick := strings.Replace(string(text), "[agent]", "[agent]\ninterval = '1s'\nflush_interval = '1s'", 1)
	require.NoError(n.t, os.WriteFile(conf, []byte(quick), 0o600))

	cmd := exec.Command(testbed.Tool(n.t, container.Command[0]), args...)
	for _, variable := range container.Env {
		value := addresses[variable.Name]
		if variable.Name == "NODE_NAME" {
			value = n.name
		}
		require.NotEmpty(n.t, value, variable.Name)
		cmd.Env = append(cmd.Env, variable.Name+"="+value)
	}
	return testbed.Start(n.t, cmd)
}

// startContainer makes a container's log and its link as the kubelet does, and returns the log.
func (n *node) startContainer(pod, name string, restarts int) string {
	log := fmt.Sprintf("/var/log/pods/ingress_%s_0b5c1e52/%s/%d.log", pod, name, restarts)
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.root+log), 0o750))
	require.NoError(n.t, os.WriteFile(n.root+log, nil, 0o640))
	link := fmt.Sprintf("%s/var/log/containers/%s_ingress_%s-%x.log", n.root, pod, name, sha256.Sum256([]byte(log)))
	// The link is absolute, so it leads to the log only if the container has that folder too.
	require.NoError(n.t, os.Symlink(n.container+log, link))
	return n.root + log
}

// serve logs a request as a container runtime does, after a notice on stderr.
func (n *node) serve(log string, ago time.Duration) (size int64) {
	at := time.Now().Add(-ago)
	request := n.lines.At(at)
	stamp := at.UTC().Format(time.RFC3339Nano)
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	require.NoError(n.t, err)
	defer file.Close()
	_, err = fmt.Fprintf(file, "%s stderr F I0310 Backend successfully reloaded\n%s stdout F %s", stamp, stamp, request.Combined())
	require.NoError(n.t, err)
	return request.Size
}

// rotate does as the kubelet, which packs all rotations but the last.
func (n *node) rotate(log string, ago time.Duration) {
	earlier, err := filepath.Glob(log + ".*[0-9]")
	require.NoError(n.t, err)
	for _, name := range earlier {
		testbed.Run(n.t, "gzip", name)
	}
	require.NoError(n.t, os.Rename(log, log+time.Now().Add(-ago).Format(".20060102-150405")))
	require.NoError(n.t, os.WriteFile(log, nil, 0o640))
}

func TestTheDaemonSetCountsTheKubeletsLogs(t *testing.T) {
	t.Parallel()
	set, db := readDaemonSet(t), newInfluxDB(t)
	addresses := map[string]string{
		"MEMCACHED_0": testbed.NewMemcached(t).Addr, "MEMCACHED_1": testbed.NewMemcached(t).Addr, "INFLUXDB_URL": db.url,
	}
	busy, empty := newNode(t, "node-1"), newNode(t, "node-2")
	var served int64
	awaitExact := func() {
		db.await(`SELECT last("sum"), last("hosts"), last("missing") FROM "trailcount" `+
			`WHERE "counter" = 'bytes' AND "window" = '1h'`, fmt.Sprint(served, 2, 0))
	}

	const pod = "ingress-nginx-controller-7d9f8-x2x4k"
	log := busy.startContainer(pod, "controller", 0)
	for _, ago := range []time.Duration{30 * time.Minute, 20 * time.Minute} {
		served += busy.serve(log, ago)
		busy.rotate(log, ago)
	}
	served += busy.serve(log, time.Minute)
	busy.serve(busy.startContainer("shop-5c6b7-q9z8w", "app", 0), time.Minute)
	first, second := busy.run(set, addresses), empty.run(set, addresses)
	awaitExact()

	// The agent's pod is replaced, while the log is rotated and its container restarts.
	first.End(syscall.SIGTERM)
	served += busy.serve(log, 0)
	busy.rotate(log, 0)
	served += busy.serve(log, 0)
	served += busy.serve(busy.startContainer(pod, "controller", 1), 0)
	replacement := busy.run(set, addresses)
	awaitExact()

	// The pod moves to the other node, and leaves its links behind for a while.
	require.NoError(t, os.RemoveAll(filepath.Dir(filepath.Dir(log))))
	served += empty.serve(empty.startContainer("ingress-nginx-controller-7d9f8-m7n5p", "controller", 0), 0)
	awaitExact()
	for _, telegraf := range []*testbed.Process{first, second, replacement} {
		telegraf.End(syscall.SIGTERM)
		require.Empty(t, telegraf.Errors())
		require.NotContains(t, telegraf.Log.String(), "cannot read")
	}
}
