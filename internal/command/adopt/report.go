package adopt

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/model"
)

// notes are the comments above an object's resource.
func (o *object) notes() (notes []string) {
	if len(o.unexpressed) > 0 {
		notes = append(notes, "Not expressed, and left as it is: "+strings.Join(o.unexpressed, ", "))
	}
	for _, omission := range o.omitted {
		notes = append(notes, "Left out: "+traversal(omission.Path)+" ("+omission.Reason+")")
	}
	if o.circular != nil {
		notes = append(notes, "Named by id, since a reference would close a circle: "+strings.Join(slices.Compact(slices.Sorted(slices.Values(o.circular))), ", "))
	}
	if o.differences != nil {
		notes = append(notes, "A plan will change: "+strings.Join(o.differences, ", "))
	}
	return notes
}

func (o *object) omissions() (names []string) {
	for _, omission := range o.omitted {
		names = append(names, traversal(omission.Path))
	}
	return names
}

func (r *run) noun() string {
	if r.whole() {
		return "object"
	}
	return "guest"
}

func (r *run) counted(n int) string {
	if n == 1 {
		return "1 " + r.noun()
	}
	return strconv.Itoa(n) + " " + r.noun() + "s"
}

// section lists each name with the objects that have it, and reports whether there was any.
func (r *run) section(title string, names func(*object) []string) bool {
	holders := map[string][]string{}
	for _, o := range r.objects {
		holder := o.key
		if !r.whole() {
			holder = o.ImportID
		}
		for _, name := range names(o) {
			holders[name] = append(holders[name], holder)
		}
	}
	var lines []string
	for _, name := range model.Sorted(holders) {
		lines = append(lines, name+": "+abridged(holders[name]))
	}
	printList(r, title, lines)
	return len(lines) > 0
}

func printList[T any](r *run, title string, lines []T) {
	if len(lines) > 0 {
		fmt.Fprintf(r.Out, "\n%s\n", title)
	}
	for _, line := range lines {
		fmt.Fprintf(r.Out, "  %v\n", line)
	}
}

// reportGaps names what is neither managed nor written, and fails if another try might find more.
func (r *run) reportGaps() error {
	var failures []error
	for _, o := range r.failed {
		failures = append(failures, o.failure)
	}
	printList(r, "There is no resource type for these:", r.typeless)
	printList(r, "This user's rights hide these, so some may be missing:", r.unseen)
	printList(r, "These listings failed, so their objects are missing:", r.unlisted)
	printList(r, "These "+r.noun()+"s were left out:", failures)
	switch {
	case failures != nil:
		return fmt.Errorf("%s could not be adopted: remove the cause, and run this again", r.counted(len(failures)))
	case r.unlisted != nil:
		return errors.New("some listings failed: remove the cause, and run this again")
	}
	return nil
}

func (r *run) reportUnmanaged() error {
	fmt.Fprintf(r.Out, "Found %s that no state manages, and %d that one does.\n", r.counted(len(r.objects)), len(r.skipped))
	for _, subject := range r.catalog.allSubjects() {
		var titles []string
		for _, o := range r.objects {
			if o.subject == subject {
				titles = append(titles, o.title)
			}
		}
		printList(r, string(subject)+":", titles)
	}
	r.reportElsewhere("name this cluster's with --provider")
	if err := r.reportGaps(); err != nil || len(r.objects) == 0 {
		return err
	}
	return ErrUnmanaged
}

func (r *run) reportElsewhere(advice string) {
	var keys []string
	for _, o := range r.skipped {
		if r.managed[o.key].elsewhere {
			keys = append(keys, o.key)
		}
	}
	printList(r, "The state has these under another provider configuration. If that leads to another cluster, "+advice+":", keys)
}

func (r *run) report() error {
	if len(r.objects) == 0 {
		fmt.Fprintf(r.Out, "Found no %s to adopt, and wrote nothing.\n", r.noun())
	} else {
		fmt.Fprintf(r.Out, "Wrote %s to %s: %s.\n", r.counted(len(r.objects)), r.Dir, strings.Join(r.written, ", "))
	}
	if len(r.skipped) > 0 {
		fmt.Fprintf(r.Out, "Skipped %s that a state or an import block has already.\n", r.counted(len(r.skipped)))
	}
	r.reportElsewhere("adopt them into a project of their own")
	r.section("The configuration cannot express these settings, so an apply leaves them alone and a replacement loses them:",
		func(o *object) []string { return o.unexpressed })
	r.section("These values are secret or cannot be written. They stay as they are on the server, and a comment says why for each:", (*object).omissions)
	if secrets := r.variables.secrets; secrets != nil {
		printList(r, "These variables stand for secrets. A plan needs none of them, and making their objects anew does:", []string{abridged(secrets)})
	}
	differs := r.section("A plan will show changes to these. Read it before you apply:", func(o *object) []string { return o.differences })
	gaps := r.reportGaps()
	printList(r, "The description lacks what could not be read:", r.undescribed)
	if len(r.objects) > 0 {
		fmt.Fprintf(r.Out, "\nNext, %s:\n  fixpoint install\n  cd %s\n  %s init\n  %[3]s plan   # %d to import\n", r.connection(), shellWord(r.Dir), cli.Usual(), len(r.objects))
	}
	if gaps == nil && differs {
		return fmt.Errorf("the plan of %s will not be empty", r.Dir)
	}
	return gaps
}

func (r *run) connection() string {
	if r.project.configuresProvider {
		return "if the project's provider " + r.project.provider + " leads to this cluster"
	}
	return "with the same environment"
}

func shellWord(text string) string {
	if strings.ContainsAny(text, " \t\n\"'$`&;|<>()*?[]{}#!~") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}
