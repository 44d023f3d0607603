// Package usertest runs the built programs and the real CLIs as a user with a new home directory would.
package usertest

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/testkit/clitest"
)

// build compiles the programs into the checkout's bin, where the Go tool leaves those that are up to date alone.
var build = sync.OnceValues(func() (string, error) {
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(file), "..", "..", "..", "bin")
	if output, err := exec.CommandContext(context.Background(), "go", "build", "-o", dir+string(filepath.Separator), "fixpoint/cmd/...").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return dir, nil
})

// User has a home, a project and a temporary directory under Root, and no environment but Env.
type User struct {
	Root, Home, Project string
	// Bin has our programs. CLI is "tofu" or "terraform".
	Bin, CLI string
	Env      []string
	// Process, if it is set, says which account runs the programs.
	Process *syscall.SysProcAttr
	t       *testing.T
}

// Each runs a test in parallel for each CLI, with a user who has no other on PATH.
func Each(t *testing.T, test func(*testing.T, *User)) {
	t.Parallel()
	clitest.Each(t, "proxmox", func(t *testing.T, _ clitest.CLI) {
		t.Parallel()
		test(t, New(t, filepath.Base(t.Name())).With(clitest.PlainPlugins, "GOGC="+os.Getenv("GOGC")))
	})
}

// New makes a user with the named CLI, which may be empty. The test fails if a program turns to a registry.
func New(t *testing.T, name string) *User {
	bin, err := build()
	must(t, err)
	// A test's own directory is too long a path for the plugins' sockets.
	root, err := os.MkdirTemp("", "user")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	u := &User{Root: root, Home: filepath.Join(root, "home"), Project: filepath.Join(root, "my project"), Bin: bin, CLI: name, t: t}
	for _, dir := range []string{"home", "my project", "tmp", "path"} {
		must(t, os.Mkdir(filepath.Join(root, dir), 0o700))
	}
	if name != "" {
		u.AddToPath(name)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a program tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	u.Env = []string{
		"HOME=" + u.Home, "TMPDIR=" + filepath.Join(root, "tmp"), "PATH=" + filepath.Join(root, "path"),
		"HTTPS_PROXY=" + proxy.URL, "CHECKPOINT_DISABLE=1",
	}
	return u
}

// AddToPath gives the user one of our own PATH's programs.
func (u *User) AddToPath(name string) {
	program, err := exec.LookPath(name)
	must(u.t, err)
	must(u.t, os.Symlink(program, filepath.Join(u.Root, "path", name)))
}

// With returns the same user with more variables, which replace those of the same name.
func (u *User) With(variables ...string) *User {
	changed := *u
	changed.Env = append(u.Env[:len(u.Env):len(u.Env)], variables...)
	return &changed
}

// Write makes a file. A relative path starts at the project.
func (u *User) Write(path, text string) {
	u.t.Helper()
	path = u.resolve(path)
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(u.t, os.WriteFile(path, []byte(text), 0o700))
}

// Read returns a file. A relative path starts at the project.
func (u *User) Read(path string) string {
	u.t.Helper()
	text, err := os.ReadFile(u.resolve(path))
	must(u.t, err)
	return string(text)
}

func (u *User) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(u.Project, path)
}

// Run runs a program in the project, which must end with the exit code, and returns what it printed.
func (u *User) Run(code int, program string, args ...string) string {
	u.t.Helper()
	command := exec.CommandContext(u.t.Context(), program, args...)
	command.Dir, command.Env, command.SysProcAttr = u.Project, u.Env, u.Process
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		u.t.Fatalf("%s %s did not end with %d (%v):\n%s", filepath.Base(program), strings.Join(args, " "), code, err, output)
	}
	return string(output)
}

// Fixpoint runs fixpoint.
func (u *User) Fixpoint(code int, args ...string) string {
	u.t.Helper()
	return u.Run(code, filepath.Join(u.Bin, "fixpoint"), args...)
}

// Do runs the CLI.
func (u *User) Do(code int, args ...string) string {
	u.t.Helper()
	return u.Run(code, u.CLI, args...)
}

// Original is the program of each incumbent. It fails, so a plan that works has not used it.
const Original = "#!/bin/sh\necho the original provider was started >&2\nexit 1\n"

// Publish puts a provider into the mirror that stands for the registries, as an archive like theirs.
func (u *User) Publish(source cli.Source, program string) {
	var archive strings.Builder
	writer, header := zip.NewWriter(&archive), &zip.FileHeader{Name: source.Program() + "_v1.2.3"}
	header.SetMode(0o755)
	file, err := writer.CreateHeader(header)
	must(u.t, err)
	_, err = io.WriteString(file, program)
	must(u.t, errors.Join(err, writer.Close()))
	for _, source := range source.InFull() {
		name := fmt.Sprintf("%s_1.2.3_%s_%s.zip", source.Program(), runtime.GOOS, runtime.GOARCH)
		u.Write(filepath.Join(u.Root, "registry", source.String(), name), archive.String())
	}
}

// Init initialises the project with version 1.2.3 of the incumbents, lock file included.
func (u *User) Init(settings ...string) {
	u.t.Helper()
	for _, incumbent := range cli.Incumbents {
		u.Publish(incumbent, Original)
	}
	config := filepath.Join(u.Root, "registry.tfrc")
	mirror := fmt.Sprintf("provider_installation {\n filesystem_mirror {\n path = %q\n }\n}\n", filepath.Join(u.Root, "registry"))
	u.Write(config, mirror+strings.Join(settings, "\n"))
	u.With("TF_CLI_CONFIG_FILE="+config).Do(0, "init", "-no-color")
}

// Unchanged returns a check that every path under Root has the mode and content that it has now, and each file its time.
func (u *User) Unchanged() (check func()) {
	if cli.IsTofu(u.CLI) {
		// Its first run makes an empty directory for its configuration, whatever the command.
		u.Do(0, "version")
	}
	before := u.snapshot()
	return func() {
		u.t.Helper()
		if difference := cmp.Diff(before, u.snapshot()); difference != "" {
			u.t.Errorf("the user's files changed:\n%s", difference)
		}
	}
}

func (u *User) snapshot() map[string]string {
	found := map[string]string{}
	must(u.t, filepath.WalkDir(u.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if found[path], _ = os.Readlink(path); info.Mode().IsRegular() {
			found[path] = fmt.Sprintf("%x %s", sha256.Sum256([]byte(u.Read(path))), info.ModTime())
		}
		found[path] += info.Mode().String()
		return nil
	}))
	return found
}

// Want checks that output has each of the parts, however it is spaced or wrapped.
func Want(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("%q is not in:\n%s", part, output)
		}
	}
}

// Requiring returns a terraform block that requires a provider.
func Requiring(source string) string {
	return fmt.Sprintf("terraform {\n  required_providers {\n    %s = { source = %q }\n  }\n}\n", cli.ParseSource(source).Type, source)
}

// PoolState returns a state with the pool "a" as bpg's provider, from the CLI's own registry, leaves it. others are
// more resources in JSON, in which PROVIDER stands for that provider.
func (u *User) PoolState(others ...string) string {
	host := cli.TerraformRegistry
	if cli.IsTofu(u.CLI) {
		host = cli.TofuRegistry
	}
	resources := append(others, `{"mode": "managed", "type": "proxmox_virtual_environment_pool", "name": "a", "provider": PROVIDER,
		"instances": [{"schema_version": 0, "attributes": {"id": "a", "pool_id": "a", "comment": "ours", "members": []}}]}`)
	state := `{"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "test", "resources": [` + strings.Join(resources, ",") + "]}"
	return strings.ReplaceAll(state, "PROVIDER", `"provider[\"`+host+`/bpg/proxmox\"]"`)
}

// Pool is the configuration of that pool.
const Pool = "resource \"proxmox_virtual_environment_pool\" \"a\" {\n  pool_id = \"a\"\n  comment = \"ours\"\n}\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
