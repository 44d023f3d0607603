package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// home makes a home directory with the files, whose .config is the XDG directory.
func home(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, ".config"))
	t.Setenv("TF_CLI_CONFIG_FILE", "")
	t.Setenv("TERRAFORM_CONFIG", "")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEachCLIReadsItsOwnFiles(t *testing.T) {
	for _, test := range []struct{ files, tofu, terraform string }{
		{".tofurc .terraformrc", ".tofurc", ".terraformrc"},
		{".terraformrc .config/opentofu/tofurc", ".terraformrc", ".terraformrc"},
		{".config/opentofu/tofurc", ".config/opentofu/tofurc", ""},
		{".config/opentofu/a.tfrc", ".config/opentofu/a.tfrc", ""},
		{".terraformrc .terraform.d/a.tfrc .terraform.d/b.txt .config/opentofu/c.tfrc", ".terraform.d/a.tfrc", ".terraform.d/a.tfrc"},
	} {
		files := map[string]string{}
		for name := range strings.FieldsSeq(test.files) {
			files[name] = `credentials "h" { token = "` + name + `" }`
		}
		home(t, files)
		for tofu, want := range map[bool]string{true: test.tofu, false: test.terraform} {
			if config, err := UserConfig(tofu); err != nil || config.Credentials["h"].Token != want {
				t.Errorf("of %s, tofu=%v read %v (%v), not %q", test.files, tofu, config.Credentials, err, want)
			}
		}
	}
}

func TestTextKeepsWhatAPlanUses(t *testing.T) {
	dir := home(t, map[string]string{
		".terraformrc": `
			credentials_helper "vault" { args = ["-p", "C:\\a b"] }
			host "h" { services = { "tfe.v2" = "https://h/api/" } }`,
		".terraform.d/a.tfrc.json": `{"credentials": {"h": {"token": "a\"${b\\é"}, "i": {"token": "c"}},
			"provider_installation": {"dev_overrides": {"x/y": "/dev"}, "filesystem_mirror": [{"path": "/mirror/"}]}}`,
	})
	want := Config{
		Credentials: map[string]credentials{"h": {`a"${b\é`}, "i": {"c"}}, Helpers: map[string]helper{"vault": {[]string{"-p", `C:\a b`}}},
		Hosts: map[string]host{"h": {map[string]any{"tfe.v2": "https://h/api/"}}}, Overrides: map[string]string{"x/y": "/dev"},
		InstallationFile: filepath.Join(dir, ".terraform.d/a.tfrc.json"), Mirrors: []string{"/mirror"},
	}
	for range 2 {
		got, err := UserConfig(false)
		if difference := cmp.Diff(want, got); err != nil || difference != "" {
			t.Fatalf("%v\n%s", err, difference)
		}
		want.InstallationFile, want.Mirrors = filepath.Join(home(t, map[string]string{"copy": got.Text()}), "copy"), nil
		t.Setenv("TF_CLI_CONFIG_FILE", want.InstallationFile)
	}
}

func TestBrokenConfigurationIsNamedAndNotQuoted(t *testing.T) {
	home(t, map[string]string{".terraformrc": "credentials \"h\" {\n token = fakesecret\n}\n"})
	if _, err := UserConfig(true); err == nil || !strings.HasSuffix(err.Error(), ".terraformrc: line 2 is not valid") {
		t.Errorf("the error is %v", err)
	}
}
