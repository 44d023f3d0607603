package providers_test

import (
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/testkit/clitest"
)

var record = flag.String("record", "", "a directory with a release's providers, which then write the states of TestReleasedStates/RELEASE")

// A past server is what a released provider has made on a simulator, in a form that makes it again.
type pastServer interface {
	// start starts a simulator, and returns the variables that lead a provider to it.
	start(t *testing.T) []string
	record(t *testing.T)
	restore(t *testing.T)
	// writes lists the calls since restore that could change something.
	writes() []string
}

type recording struct {
	// WebServer is where files were downloaded from. Nothing asks it again.
	WebServer string
	Server    pastServer
}

// TestReleasedStates plans what each release has stored, against the servers that it has left.
func TestReleasedStates(t *testing.T) {
	projects, _ := filepath.Glob("testdata/*/*/main.tf")
	if len(projects) == 0 {
		t.Fatal("there are no projects")
	}
	for _, config := range projects {
		dir := filepath.Dir(config)
		provider, server := "proxmox", func() pastServer { return &pastCluster{} }
		if filepath.Base(dir) == "opennebula" {
			provider, server = "opennebula", func() pastServer { return &pastCloud{} }
		}
		t.Run(strings.TrimPrefix(filepath.ToSlash(dir), "testdata/"), func(t *testing.T) {
			if *record != "" {
				recordProject(t, dir, server())
			}
			clitest.Each(t, provider, func(t *testing.T, c clitest.CLI) { planProject(t, c, dir, server()) })
		})
	}
}

func planProject(t *testing.T, c clitest.CLI, dir string, server pastServer) {
	if filepath.Base(dir) == "bpg" {
		c.SkipTerraformBefore(t, "1.11", "has no write-only attributes")
	}
	past, variables := recording{Server: server}, server.start(t)
	must(t, json.Unmarshal([]byte(read(t, dir, "server.json")), &past))
	server.restore(t)
	project := c.New(t, append(variables, "TF_VAR_web_server="+past.WebServer)...)
	project.Write("main.tf", read(t, dir, "main.tf"))
	project.Write("terraform.tfstate", read(t, dir, "state.json"))

	project.Quiet("-refresh=false")
	// The CLI warns that the provider is not an installed one.
	if said := project.Quiet(); strings.Count(said, "Warning: ") > 1 {
		t.Errorf("the plan warns:\n%s", said)
	}
	project.Apply()
	if writes := server.writes(); writes != nil {
		t.Errorf("the provider wrote %v", writes)
	}
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Private []byte }
		}
	}
	must(t, json.Unmarshal([]byte(project.State()), &state))
	for _, resource := range state.Resources {
		// It is the start of the SHA-256 of the projects' one password.
		if private := string(resource.Instances[0].Private); strings.Contains(private, "da3fd0c5abaa850a") {
			t.Errorf("after a refresh %s still has an unsalted hash: %s", resource.Type, private)
		}
	}
}

func recordProject(t *testing.T, dir string, server pastServer) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "fetched") }))
	defer web.Close()
	project, err := cli.NewProject(cli.Installed()[0], t.TempDir(), *record, append(server.start(t), "TF_VAR_web_server="+web.URL)...)
	must(t, err)
	must(t, project.Write("main.tf", read(t, dir, "main.tf")))
	for _, args := range [][]string{{"apply", "-auto-approve", "-parallelism=1"}, {"plan", "-detailed-exitcode"}} {
		if result, err := project.Run(t.Context(), append(args, "-no-color")...); err != nil || result.Code != 0 {
			t.Fatalf("%v: %v\n%s", args, err, result.Output)
		}
	}
	server.record(t)
	text, err := json.MarshalIndent(recording{web.URL, server}, "", " ")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "server.json"), append(text, '\n'), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "state.json"), []byte(read(t, project.Dir, "terraform.tfstate")), 0o600))
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
