package storage

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const longestName = 255

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// StoredName is what the server calls a file that is uploaded or downloaded under a name.
func StoredName(name string) string {
	name = strings.TrimSpace(name)
	return unsafeInName.ReplaceAllString(name[strings.LastIndexAny(name, `/\`)+1:], "_")
}

// nameRules has the endings without which the server refuses a file or does not list it.
var nameRules = map[string]struct {
	pattern *regexp.Regexp
	endings string
}{
	ISO:      {regexp.MustCompile(`(?i).\.(iso|img)$`), ".iso or .img"},
	Template: {regexp.MustCompile(`(?i).\.tar(\.(gz|xz|zst|bz2))?$`), ".tar, .tar.gz, .tar.xz, .tar.zst or .tar.bz2"},
	Import:   {regexp.MustCompile(`.\.(ova|ovf|qcow2|raw|vmdk)$`), ".qcow2, .raw, .vmdk or .ova"},
	Backup:   {regexp.MustCompile(`.\.(tgz|(tar|vma)(\.(gz|lzo|zst|bz2))?)$`), ".vma, .tar or .tgz, or in one of the first two and .gz, .lzo, .zst or .bz2"},
}

// CheckName says why a storage cannot hold a file of this name as this kind of content.
func CheckName(content, name string) error {
	switch rule, restricted := nameRules[content]; {
	case name == "" || len(name) > longestName:
		return fmt.Errorf("a file name must have 1 to %d bytes", longestName)
	case strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the file name %q must not contain a slash or a control character", name)
	case strings.Contains(name, " ") && (content == Snippets || content == Backup): // The API renames the others.
		return fmt.Errorf("the file name %q must not contain a space, because Proxmox could not delete such a file", name)
	case name[0] == '.':
		return fmt.Errorf("the file name %q must not start with a dot, because Proxmox does not list such files", name)
	case restricted && !rule.pattern.MatchString(name):
		return fmt.Errorf("the name of a file of type %s must end in %s, which %q does not", content, rule.endings, name)
	}
	return nil
}
