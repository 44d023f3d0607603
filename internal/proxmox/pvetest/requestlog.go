package pvetest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// requestLogVariable names a directory that collects the requests of all tests, for tools/requestcheck.
const requestLogVariable = "FIXPOINT_REQUEST_LOG"

// ResetRequests empties the list of requests. The request log keeps them.
func (c *Cluster) ResetRequests() {
	c.logRequests()
	c.Server.ResetRequests()
}

// logRequests writes a line for each distinct request: release, method, path and the parameters' names, separated by
// tabs. Values can be secrets, and are left out.
func (c *Cluster) logRequests() {
	dir := os.Getenv(requestLogVariable)
	if dir == "" {
		return
	}
	lines := map[string]bool{}
	for _, request := range c.Requests() {
		names := strings.Join(slices.Sorted(maps.Keys(request.Params)), ",")
		lines[fmt.Sprintf("%d\t%s\t%s\t%s\n", c.release, request.Method, request.Path, names)] = true
	}
	// Packages are tested at the same time, so each process has a file. One write to it is never torn.
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%d.tsv", os.Getpid())), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.WriteString(strings.Join(slices.Sorted(maps.Keys(lines)), ""))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		c.t.Errorf("%s: %v", requestLogVariable, err)
	}
}
