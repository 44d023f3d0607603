package adopt

import (
	"fmt"
	"strconv"
	"strings"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/model"
)

// outcome is what a run has written, and what it has not.
type outcome struct {
	Options
	guests, failed []*guest
	undescribed    []error
}

// notes are the comments above a guest's resource.
func (g *guest) notes() (notes []string) {
	if len(g.unexpressed) > 0 {
		notes = append(notes, "Not expressed, and left as it is: "+strings.Join(g.unexpressed, ", "))
	}
	for _, omission := range g.config.Omitted {
		notes = append(notes, "Left out: "+traversal(omission.Path)+" ("+omission.Reason+")")
	}
	if differences := g.differences(); differences != nil {
		notes = append(notes, "A plan will change: "+strings.Join(differences, ", "))
	}
	return notes
}

func (g *guest) omissions() (names []string) {
	for _, omission := range g.config.Omitted {
		names = append(names, traversal(omission.Path))
	}
	return names
}

func (g *guest) unexpressedAddresses() (names []string) {
	for slot := range g.config.Unexpressed.Devices {
		names = append(names, string(slot))
	}
	for address := range g.config.Unexpressed.Settings {
		names = append(names, string(address))
	}
	return names
}

func (g *guest) differences() (names []string) {
	for _, step := range g.config.Differs.All() {
		names = append(names, step.Name())
	}
	return names
}

func counted(n int) string {
	if n == 1 {
		return "1 guest"
	}
	return strconv.Itoa(n) + " guests"
}

// section lists each name with the guests that have it, and reports whether there was any.
func (o outcome) section(title string, names func(*guest) []string) bool {
	ids := map[string][]string{}
	for _, g := range o.guests {
		for _, name := range names(g) {
			ids[name] = append(ids[name], strconv.Itoa(g.ID))
		}
	}
	if len(ids) > 0 {
		fmt.Fprintf(o.Out, "\n%s\n", title)
	}
	for _, name := range model.Sorted(ids) {
		fmt.Fprintf(o.Out, "  %s: %s\n", name, abridged(ids[name]))
	}
	return len(ids) > 0
}

func (o outcome) list(title string, errs []error) {
	if len(errs) > 0 {
		fmt.Fprintf(o.Out, "\n%s\n", title)
	}
	for _, err := range errs {
		fmt.Fprintf(o.Out, "  %v\n", err)
	}
}

func (o outcome) report() error {
	fmt.Fprintf(o.Out, "Wrote %s to %s.\n", counted(len(o.guests)), strings.Join(o.targets(), ", "))
	o.section("The configuration cannot express these settings, so an apply leaves them alone and a replacement loses them:",
		func(g *guest) []string { return g.unexpressed })
	o.section("These values are secret or cannot be written. They stay as they are on the server, and "+guestsFile+" says why for each:", (*guest).omissions)
	differs := o.section("A plan will show changes to these. Read it before you apply:", (*guest).differences)
	var failures []error
	for _, g := range o.failed {
		failures = append(failures, g.failure)
	}
	o.list("These guests were left out:", failures)
	o.list("The description lacks what could not be read:", o.undescribed)
	fmt.Fprintf(o.Out, "\nNext, with the same environment:\n  fixpoint install\n  cd %s\n  %s init\n  %[2]s plan   # %d to import\n",
		shellWord(o.Dir), cli.Usual(), len(o.guests))
	switch {
	case len(failures) > 0:
		return fmt.Errorf("%s could not be adopted: remove the cause, and adopt them with --id", counted(len(failures)))
	case differs:
		return fmt.Errorf("the plan of %s will not be empty", o.Dir)
	}
	return nil
}

func shellWord(text string) string {
	if strings.ContainsAny(text, " \t\n\"'$`&;|<>()*?[]{}#!~") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}
