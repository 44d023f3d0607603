package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
)

// Config is the part of a CLI configuration that a plan uses, and what decides where init looks for providers.
type Config struct {
	Credentials map[string]credentials
	Helpers     map[string]helper
	Hosts       map[string]host
	// Overrides has the directory of a provider's program by source address.
	Overrides map[string]string

	// InstallationFile holds a provider_installation block, which turns the implied mirrors off. It may be empty.
	InstallationFile string
	// Mirrors are the paths of that block's filesystem mirrors.
	Mirrors []string
}

type (
	credentials struct{ Token string }
	helper      struct{ Args []string }
	// A service is a URL, or for logins an object.
	host struct{ Services map[string]any }
)

// UserConfig reads the files that OpenTofu, or else Terraform, would read.
func UserConfig(tofu bool) (Config, error) {
	config := Config{Credentials: map[string]credentials{}, Helpers: map[string]helper{}, Hosts: map[string]host{}, Overrides: map[string]string{}}
	for _, file := range configFiles(tofu) {
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = config.merge(file, text)
		}
		if err != nil {
			return config, fmt.Errorf("reading the CLI configuration %s: %w", file, err)
		}
	}
	return config, nil
}

func configFiles(tofu bool) []string {
	if file := cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), os.Getenv("TERRAFORM_CONFIG")); file != "" {
		return []string{file}
	}
	base, _ := os.UserHomeDir()
	tofuFile, terraformFile, dir, xdg := ".tofurc", ".terraformrc", ".terraform.d", os.Getenv("XDG_CONFIG_HOME")
	if runtime.GOOS == "windows" {
		base, tofuFile, terraformFile, dir, xdg = os.Getenv("APPDATA"), "tofu.rc", "terraform.rc", "terraform.d", ""
	}
	files, dirs := []string{filepath.Join(base, terraformFile)}, []string{filepath.Join(base, dir)}
	if tofu {
		files = slices.Insert(files, 0, filepath.Join(base, tofuFile))
	}
	if tofu && xdg != "" {
		files, dirs = append(files, filepath.Join(xdg, "opentofu", "tofurc")), append(dirs, filepath.Join(xdg, "opentofu"))
	}
	files, dir = []string{firstPresent(files)}, firstPresent(dirs)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".tfrc") || strings.HasSuffix(name, ".tfrc.json") {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

func firstPresent(paths []string) string {
	return paths[max(0, slices.IndexFunc(paths, func(path string) bool { _, err := os.Stat(path); return err == nil }))]
}

// merge reads a file in the first version of HCL, which the CLIs still use for these files.
func (c *Config) merge(file string, text []byte) error {
	var found struct {
		Credentials map[string]credentials `hcl:"credentials"`
		Helpers     map[string]helper      `hcl:"credentials_helper"`
		Hosts       map[string]host        `hcl:"host"`
	}
	parsed, err := hcl.ParseBytes(text)
	if err == nil {
		err = hcl.DecodeObject(&found, parsed)
	}
	// The parser's own words can quote a token.
	if position, ok := errors.AsType[*parser.PosError](err); ok {
		return fmt.Errorf("line %d is not valid", position.Pos.Line)
	} else if err != nil {
		return errors.New("it is not valid")
	}
	maps.Copy(c.Credentials, found.Credentials)
	maps.Copy(c.Helpers, found.Helpers)
	maps.Copy(c.Hosts, found.Hosts)
	walk(parsed.Node, nil, func(keys []string, value string) {
		if keys[0] != "provider_installation" {
			return
		}
		c.InstallationFile = file
		switch {
		case len(keys) != 3:
		case keys[1] == "dev_overrides":
			c.Overrides[keys[2]] = value
		case keys[1] == "filesystem_mirror" && keys[2] == "path":
			c.Mirrors = append(c.Mirrors, filepath.Clean(value))
		}
	})
	return nil
}

// walk visits each node with the keys that lead to it, which are the same for JSON and for blocks.
func walk(node ast.Node, keys []string, visit func(keys []string, value string)) {
	switch node := node.(type) {
	case *ast.ObjectList:
		for _, item := range node.Items {
			inner := slices.Clone(keys)
			for _, key := range item.Keys {
				inner = append(inner, fmt.Sprint(key.Token.Value()))
			}
			walk(item.Val, inner, visit)
		}
	case *ast.ObjectType:
		if len(node.List.Items) == 0 {
			visit(keys[:1], "")
		}
		walk(node.List, keys, visit)
	case *ast.ListType:
		for _, element := range node.List {
			walk(element, keys, visit)
		}
	case *ast.LiteralType:
		visit(keys, fmt.Sprint(node.Token.Value()))
	}
}

// Text writes a configuration that is good for every command but init. It holds the credentials.
func (c Config) Text() string {
	var text strings.Builder
	text.WriteString("provider_installation {\n  dev_overrides {\n")
	for source, dir := range c.Overrides {
		fmt.Fprintf(&text, "    %s = %s\n", Quote(source), Quote(dir))
	}
	text.WriteString("  }\n}\n")
	for name, given := range c.Credentials {
		fmt.Fprintf(&text, "credentials %s {\n  token = %s\n}\n", Quote(name), Quote(given.Token))
	}
	for name, given := range c.Helpers {
		fmt.Fprintf(&text, "credentials_helper %s {\n  args = [\n", Quote(name))
		for _, argument := range given.Args {
			fmt.Fprintf(&text, "    %s,\n", Quote(argument))
		}
		text.WriteString("  ]\n}\n")
	}
	for name, given := range c.Hosts {
		fmt.Fprintf(&text, "host %s {\n  services = {\n", Quote(name))
		for service, value := range given.Services {
			if address, isURL := value.(string); isURL {
				fmt.Fprintf(&text, "    %s = %s\n", Quote(service), Quote(address))
			}
		}
		text.WriteString("  }\n}\n")
	}
	return text.String()
}

// Quote writes a string for a CLI configuration, where "${" would open a stretch without escapes.
func Quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "${", `\u0024{`) }
