// Package demo drives the real CLI through failures that users of other providers have reported.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/sim/pvesim"
)

// scene is one story, told in a project of its own.
type scene struct {
	title string
	play  func(*stage)
}

// stage runs a scene's steps until one fails, and skips the rest.
type stage struct {
	ctx                       context.Context
	out                       io.Writer
	program, dir, providerDir string
	project                   *cli.Project
	proxmox                   *pvesim.Server
	err                       error
}

// Run plays every scene with the providers in providerDir. It fails if a plan is not as the story says.
func Run(ctx context.Context, out io.Writer, providerDir string) error {
	programs := cli.Installed()
	if programs == nil {
		return cli.ErrMissing
	}
	dir, err := os.MkdirTemp("", "fixpoint-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for number, scene := range scenes {
		fmt.Fprintf(out, "\n== %d. %s\n\n", number+1, scene.title)
		s := &stage{ctx: ctx, out: out, program: programs[0], providerDir: providerDir}
		if s.dir, s.err = os.MkdirTemp(dir, ""); s.err == nil {
			scene.play(s)
		}
		if s.err != nil {
			return s.err
		}
	}
	fmt.Fprintln(out, "\nEvery plan was true. The servers were simulators, and are gone again.")
	return nil
}

func (s *stage) step(do func() error) {
	if s.err == nil {
		s.err = do()
	}
}

func (s *stage) say(text string) {
	s.step(func() error { _, err := fmt.Fprintln(s.out, "# "+text); return err })
}

// connect starts the project, with the environment that leads to its server.
func (s *stage) connect(provider string, variables ...string) {
	s.step(func() (err error) {
		if s.project, err = cli.NewProject(s.program, s.dir, s.providerDir, variables...); err != nil {
			return err
		}
		name := strings.ToLower(path.Base(provider))
		return s.project.Write("versions.tf", fmt.Sprintf("terraform {\n  required_providers {\n    %s = { source = %q }\n  }\n}\n", name, provider))
	})
}

// write shows a configuration and saves it.
func (s *stage) write(configuration string) {
	s.step(func() error {
		fmt.Fprintln(s.out, indent(configuration)+"\n")
		return s.project.Write("main.tf", configuration)
	})
}

// worthShowing matches the lines of the CLI's output that tell the story.
var worthShowing = regexp.MustCompile(`(?m)^(No changes\..*|Apply complete!.*|Plan: .*|Import successful!|Warning: (VM|Container) .*|Error: .*|There is no .*|  # .* will be updated.*|\s+~ .* -> .*)$`)

// run runs the CLI, which must end with the exit code.
func (s *stage) run(code int, args ...string) {
	s.step(func() error {
		fmt.Fprintf(s.out, "$ %s %s\n", filepath.Base(s.program), strings.Join(args, " "))
		result, err := s.project.Run(s.ctx, append([]string{args[0], "-no-color"}, args[1:]...)...)
		if err == nil && result.Code != code {
			err = fmt.Errorf("it ended with %d, not %d:\n%s", result.Code, code, result.Output)
		}
		lines := worthShowing.FindAllString(result.Output, -1)
		if args[0] == "apply" && code == 0 {
			lines = lines[max(0, len(lines)-1):]
		}
		fmt.Fprintln(s.out, indent(strings.Join(lines, "\n")))
		return err
	})
}

func (s *stage) apply()     { s.run(0, "apply", "-auto-approve") }
func (s *stage) planQuiet() { s.run(0, "plan", "-detailed-exitcode") }

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n    ")
}
