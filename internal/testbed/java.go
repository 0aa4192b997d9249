package testbed

import (
	"path/filepath"
	"strings"
	"testing"
)

// SpymemcachedJar is where Debian installs the Java client.
const SpymemcachedJar = "/usr/share/java/spymemcached.jar"

// Java runs the spymemcached client in testdata, which describes its arguments.
func Java(t testing.TB, servers []string, args ...string) {
	t.Helper()
	source := filepath.Join(Root(), "internal", "testbed", "testdata", "Client.java")
	Run(t, "java", append([]string{"-cp", SpymemcachedJar, source, strings.Join(servers, ",")}, args...)...)
}
