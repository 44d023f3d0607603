// Package clitest runs tests through each real CLI that is on PATH.
package clitest

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-version"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/testkit/sample"
)

// build compiles the providers into the checkout's bin, where the Go tool leaves one that is up to date alone.
func build(provider string) (string, error) {
	module, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "bin")
	command := exec.CommandContext(context.Background(), "go", "build", "-o", dir+string(filepath.Separator), "fixpoint/cmd/terraform-provider-"+provider)
	command.Stderr = os.Stderr
	return dir, command.Run()
}

var builds sync.Map

// CLI is one of the programs.
type CLI struct{ program, providerDir string }

// Each runs a test for each CLI, or in a sample for the first, with the provider "proxmox" or "opennebula". It skips
// only under -short.
func Each(t *testing.T, provider string, test func(*testing.T, CLI)) {
	if testing.Short() {
		t.Skip("it drives the real CLI")
	}
	programs := cli.Installed()
	if programs == nil {
		t.Fatal("neither tofu nor terraform is on PATH: run make test, which installs one, or go test -short")
	}
	built, _ := builds.LoadOrStore(provider, sync.OnceValues(func() (string, error) { return build(provider) }))
	dir, err := built.(func() (string, error))()
	if err != nil {
		t.Fatalf("building the provider: %v", err)
	}
	for _, program := range sample.Of(programs, 1) {
		t.Run(filepath.Base(program), func(t *testing.T) { test(t, CLI{program, dir}) })
	}
}

// SkipTerraformBefore skips the test under an older Terraform, which has the shortcoming. OpenTofu runs it.
func (c CLI) SkipTerraformBefore(t *testing.T, least, shortcoming string) {
	t.Helper()
	if cli.IsTofu(c.program) {
		return
	}
	var reply struct {
		Version version.Version `json:"terraform_version"`
	}
	if err := json.Unmarshal([]byte(c.New(t).Expect(0, "version", "-json")), &reply); err != nil {
		t.Fatal(err)
	}
	if reply.Version.LessThan(version.Must(version.NewVersion(least))) {
		t.Skipf("Terraform before %s %s", least, shortcoming)
	}
}

// Project fails its test when a command does not go as expected.
type Project struct {
	*cli.Project
	t *testing.T
}

// PlainPlugins has the CLI talk to its providers without TLS, on their local sockets. Making the keys for it is a
// third of the work of a small run.
const PlainPlugins = "TF_DISABLE_PLUGIN_TLS=1"

// New makes an empty project. variables are NAME=VALUE.
func (c CLI) New(t *testing.T, variables ...string) Project {
	t.Helper()
	project, err := cli.NewProject(c.program, t.TempDir(), c.providerDir, append([]string{PlainPlugins}, variables...)...)
	if err != nil {
		t.Fatal(err)
	}
	return Project{project, t}
}

// Write puts a file into the project.
func (p Project) Write(name, text string) {
	p.t.Helper()
	if err := p.Project.Write(name, text); err != nil {
		p.t.Fatal(err)
	}
}

// Expect runs a command that must end with the exit code, and returns what it printed.
func (p Project) Expect(code int, args ...string) string {
	p.t.Helper()
	result, err := p.Run(p.t.Context(), args...)
	if err != nil || result.Code != code {
		p.t.Fatalf("%s ended with %d (%v), not %d:\n%s", strings.Join(args, " "), result.Code, err, code, result.Output)
	}
	return result.Output
}

// Apply applies, and checks that the next plan is empty.
func (p Project) Apply() string {
	p.t.Helper()
	output := p.Expect(0, "apply", "-auto-approve", "-no-color")
	p.Quiet()
	return output
}

// Quiet checks that the plan is empty.
func (p Project) Quiet(flags ...string) string {
	p.t.Helper()
	return p.Expect(0, append([]string{"plan", "-detailed-exitcode", "-no-color"}, flags...)...)
}

// Destroy destroys everything.
func (p Project) Destroy() {
	p.t.Helper()
	p.Expect(0, "destroy", "-auto-approve", "-no-color")
}

// State returns the state file.
func (p Project) State() string {
	p.t.Helper()
	return p.Expect(0, "state", "pull")
}
