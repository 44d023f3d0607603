// Package cli runs the real OpenTofu or Terraform with our providers in place of installed ones.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Installed returns the CLIs that are on PATH, OpenTofu first.
func Installed() []string {
	var programs []string
	for _, name := range []string{"tofu", "terraform"} {
		if program, err := exec.LookPath(name); err == nil {
			programs = append(programs, program)
		}
	}
	return programs
}

// Usual returns the name of the CLI to write examples for.
func Usual() string {
	if programs := Installed(); programs != nil && !IsTofu(programs[0]) {
		return "terraform"
	}
	return "tofu"
}

// ErrMissing is the error when Installed finds nothing.
var ErrMissing = errors.New("neither tofu nor terraform is on PATH: install OpenTofu or Terraform, or add its directory to PATH")

// Choose returns the CLI that --cli asks for, or else the one for a project.
func Choose(asked, project string) (string, error) {
	if asked != "" {
		program, err := exec.LookPath(asked)
		if err != nil {
			return "", fmt.Errorf("--cli takes tofu, terraform or the path of one: %w", err)
		}
		return filepath.Abs(program)
	}
	programs := Installed()
	if programs == nil {
		return "", ErrMissing
	}
	// Each CLI signs the lock file that it writes.
	if lock, _ := os.ReadFile(filepath.Join(project, ".terraform.lock.hcl")); strings.Contains(string(lock), `"terraform init"`) {
		return programs[len(programs)-1], nil
	}
	return programs[0], nil
}

// IsTofu tells OpenTofu's program from Terraform's.
func IsTofu(program string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(program)), "tofu")
}

// Disconnected returns this process's environment without the variables that lead a provider to a server.
func Disconnected() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"PROXMOX_VE_", "PM_", "OPENNEBULA_"}, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(variable), prefix) })
	})
}

// Project is a directory of our own that the CLI works in. It needs no init.
type Project struct {
	Dir     string
	program string
	env     []string
}

// NewProject prepares dir for a CLI that takes the providers from providerDir. variables are NAME=VALUE.
func NewProject(program, dir, providerDir string, variables ...string) (*Project, error) {
	config := Config{Overrides: map[string]string{}}
	for _, source := range Sources() {
		config.Overrides[source.String()] = providerDir
	}
	// The user's own servers, state and flags must play no part.
	env := slices.DeleteFunc(Disconnected(), func(variable string) bool { return strings.HasPrefix(variable, "TF_") })
	env = append(env, "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "cli.tfrc"), "TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1")
	p := &Project{Dir: dir, program: program, env: append(env, variables...)}
	return p, p.Write("cli.tfrc", config.Text())
}

// Write puts a file into the project.
func (p *Project) Write(name, text string) error {
	return os.WriteFile(filepath.Join(p.Dir, name), []byte(text), 0o600)
}

// Result is what a command printed, and its exit code.
type Result struct {
	Output string
	Code   int
}

// Run runs a command. Only a CLI that cannot be run is an error.
func (p *Project) Run(ctx context.Context, args ...string) (Result, error) {
	command := exec.CommandContext(ctx, p.program, args...)
	command.Dir, command.Env = p.Dir, p.env
	output, err := command.CombinedOutput()
	var exit *exec.ExitError
	if errors.As(err, &exit) && ctx.Err() == nil {
		return Result{string(output), exit.ExitCode()}, nil
	}
	return Result{Output: string(output)}, err
}
