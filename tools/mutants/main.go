// Command mutants shows that the laws of the histories bite. It puts faults into the engine, one at a time, and fails
// if the histories pass with one. The checkout is not altered: the tests are built once, from an overlay that has every
// fault behind a switch.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const variable = "FIXPOINT_FAULT"

var packages = []string{"internal/proxmox/bpg", "internal/opennebula/provider", "internal/proxmox/telmate"}

func main() {
	only := flag.String("only", "", "try only the faults whose names match this `pattern`")
	flag.Parse()
	log.SetFlags(0)
	if err := run(regexp.MustCompile(*only), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(only *regexp.Regexp, testFlags []string) error {
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	overlay, err := writeOverlay(dir)
	if err != nil {
		return err
	}
	for _, pkg := range packages {
		if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", dir, "./"+pkg).CombinedOutput(); err != nil { //nolint:noctx // Ctrl-C reaches the child.
			return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
		}
	}
	if law := brokenLaw(dir, -1, testFlags); law != "" {
		return fmt.Errorf("a law is broken without any fault: %s", law)
	}
	var survivors []string
	for i, f := range faults {
		if !only.MatchString(f.name) {
			continue
		}
		law := brokenLaw(dir, i, testFlags)
		if fmt.Printf("%s\n    %s\n", f.name, law); law == "" {
			survivors = append(survivors, f.name)
		}
	}
	if survivors != nil {
		return fmt.Errorf("no law is broken when:\n%s", strings.Join(survivors, "\n"))
	}
	return nil
}

func writeOverlay(dir string) (path string, err error) {
	sources := map[string]string{}
	for i, f := range faults {
		file := filepath.Join("internal", f.file)
		if sources[file] == "" {
			text, err := os.ReadFile(file)
			if err != nil {
				return "", err
			}
			sources[file] = string(text)
		}
		if strings.Count(sources[file], f.right) != 1 {
			return "", fmt.Errorf("%s no longer has one place for the fault that %s", file, f.name)
		}
		sources[file] = strings.Replace(sources[file], f.right, strings.ReplaceAll(f.wrong, "FAULT", fmt.Sprintf(`(faultOn == "%d")`, i)), 1)
		pkg := filepath.Dir(file)
		sources[filepath.Join(pkg, "fault_on.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar faultOn = os.Getenv(%q)\n", filepath.Base(pkg), variable)
	}
	replace := map[string]string{}
	for file, text := range sources {
		replace[file] = filepath.Join(dir, strconv.Itoa(len(replace))+".go")
		if err := os.WriteFile(replace[file], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // Strings always encode.
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

var verdict = regexp.MustCompile(`\[rapid\] (?:failed|panic) after \d+ tests: (.{0,150})`)

// brokenLaw runs the histories with one fault, and returns what the first that fails says.
func brokenLaw(dir string, fault int, testFlags []string) string {
	for _, pkg := range packages {
		args := append([]string{"-test.run=^TestHistories", "-test.failfast", "-test.parallel=1", "-rapid.shrinktime=0"}, testFlags...)
		test := exec.Command(filepath.Join(dir, filepath.Base(pkg)+".test"), args...) //nolint:noctx // Ctrl-C reaches the child.
		test.Dir, test.Env = pkg, append(os.Environ(), variable+"="+strconv.Itoa(fault))
		output, _ := test.CombinedOutput() // Only a broken law counts, not any other failure.
		if found := verdict.FindSubmatch(output); found != nil {
			return pkg + ": " + string(found[1])
		}
	}
	return ""
}
