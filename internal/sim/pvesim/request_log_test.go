package pvesim

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// TestMain keeps this package out of the request log: its tests and the recordings send wrong calls on purpose.
func TestMain(m *testing.M) {
	_ = os.Unsetenv(RequestLogVariable)
	m.Run()
}

func TestRequestLog(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(RequestLogVariable, dir)
	tc := newTestCluster(t, Options{Version: 8})
	tc.logIn(tc.Login().Password)
	tc.must("POST /pools", "poolid", "one")
	tc.must("POST /pools", "poolid", "two")
	tc.send(http.MethodGet, "/no%0Awhere?b=1&a=2", tc.rootToken(), nil)

	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(files) != 1 {
		t.Fatalf("the log is in %v", files)
	}
	const want = "8\tPOST\t/access/ticket\tpassword,username\n8\tPOST\t/pools\tpoolid\n8\tGET\t/no where\ta,b\n"
	if text, err := os.ReadFile(files[0]); string(text) != want {
		t.Errorf("the log is %q (%v), not %q", text, err, want)
	}
}
