package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/storage"
)

// contentInputs are the inputs that decide what is written.
var contentInputs = []string{"source.path", "source.sum", "raw.data", "raw.size", "mode"}

func takesSSH(content string) bool { return content == storage.Snippets || content == storage.Backup }

// inferContent returns the kind of content that a name suggests, or "".
func inferContent(name string) string {
	if extension := strings.ToLower(path.Ext(name)); extension == ".yaml" || extension == ".yml" {
		return storage.Snippets
	}
	for _, content := range []string{storage.ISO, storage.Template, storage.Import} {
		if storage.CheckName(content, storage.StoredName(name)) == nil {
			return content
		}
	}
	return ""
}

func givenName(intent c.Settings) string {
	return cmp.Or(intent["raw.name"], intent["source.name"], nameIn(intent["source.path"]))
}

// uploadTarget returns the file that a configuration asks for.
func uploadTarget(intent c.Settings) storage.File {
	file := fileOf(intent)
	file.Name = givenName(intent)
	if file.Content = cmp.Or(file.Content, inferContent(file.Name), inferContent(nameIn(intent["source.path"]))); !takesSSH(file.Content) {
		file.Name = storage.StoredName(file.Name)
	}
	return file
}

func nameIsUndecided(p *c.Proposal) bool {
	return undecided(p, "raw.name", "source.name") || p.Intent["raw.name"]+p.Intent["source.name"] == "" && undecided(p, "source.path")
}

func (k *keeper) reviewUpload(p *c.Proposal) {
	switch name := givenName(p.Intent); {
	case p.Creating:
		reviewNewUpload(p)
	case p.Steps.Has(uploads):
		// This is the apply of a plan that has decided.
	case nameIsUndecided(p) && !isImported(p), !nameIsUndecided(p) && !namesFile(name, p.Observed):
		replaceAt(p, "id")
	default:
		k.reviewContent(p)
	}
}

func namesFile(name string, file c.Settings) bool {
	return name == file["name"] || !takesSSH(file["content"]) && storage.StoredName(name) == file["name"]
}

func reviewNewUpload(p *c.Proposal) {
	file := uploadTarget(p.Intent)
	switch {
	case nameIsUndecided(p), undecided(p, "content"), file.Content == "" && undecided(p, "source.path"):
	case file.Content == "":
		p.Refuse(cty.GetAttrPath("content_type"), "needs a content_type", "The ending of its name does not tell what it is.")
	default:
		p.Foresee("content", file.Content)
		foreseeIdentity(p, file)
		warnOfIdleMode(p, file.Content)
	}
}

func warnOfIdleMode(p *c.Proposal, content string) {
	if step, _ := p.Steps.Find("mode"); step.To != "" && !takesSSH(content) {
		p.Warn(step.Path, "cannot be given a file_mode", "The API stores files of type "+content+" with the mode 0644.")
	}
}

// isImported reports whether state has no source.
func isImported(p *c.Proposal) bool {
	path, _ := p.Steps.Find("source.path")
	name, _ := p.Steps.Find("raw.name")
	return p.Steps.Has("source.path", "raw.name") && path.From+name.From == ""
}

// reviewContent decides whether the file has to be written again under its name.
func (k *keeper) reviewContent(p *c.Proposal) {
	imported := isImported(p)
	edited := !imported && slices.ContainsFunc(p.Steps, func(step c.Step) bool {
		return slices.Contains(contentInputs, step.Address) && (step.Address != "mode" || takesSSH(p.Observed["content"]))
	})
	if warnOfIdleMode(p, p.Observed["content"]); !edited {
		reason := staleness(p, k.knownOfSource(p, imported))
		if reason == "" {
			if warnOfUnreachableSource(p); imported {
				p.Steps = nil
			}
			return
		}
		p.Warn(nil, "will be uploaded again", reason)
	}
	count, _ := strconv.Atoi(p.Observed[uploads])
	p.Steps = append(p.Steps, c.Step{Address: uploads, From: p.Observed[uploads], To: strconv.Itoa(count + 1)})
	p.Unknown(factSize, factDate, factTag)
}

// staleness says how the stored file is known to differ from its source, or returns "".
func staleness(p *c.Proposal, source c.Settings) string {
	have := p.Observed
	switch {
	case have[factAltered] != "":
		return "It has been changed on the storage."
	case source[factSourceMoved] != "":
		return "The URL offers another version."
	case differ(source[factSourceSize], have[factSize]), differ(source[factSourceSum], have[factSum]):
		return "Its content is not that of its source."
	case differ(p.Intent["mode"], have[factMode]):
		return "Its mode is " + have[factMode] + "."
	}
	return ""
}

// knownOfSource returns the facts about the source, from the configuration where that has them.
func (k *keeper) knownOfSource(p *c.Proposal, imported bool) c.Settings {
	stored := p.Observed[factSum]
	source := c.Settings{factSum: stored}
	switch path := p.Intent["source.path"]; {
	case undecided(p, "source.path", "source.sum", "raw.name", "raw.data", "raw.size"):
	case path == "":
		text := rawPayload(p.Intent)
		source[factSourceSize], source[factSourceSum] = strconv.FormatInt(text.Size, 10), salted(text.Checksum.Value, stored)
	case p.Intent["source.sum"] != "":
		// Any other version of the source would be refused.
		source[factSourceSum] = salted(p.Intent["source.sum"], stored)
	case !imported:
		return p.Observed
	case isURL(path):
		// A refresh knows only state, which has no path yet.
		k.probeURL(context.Background(), p.Intent, source)
	default:
		// The file is read only if there is a checksum to compare.
		probeFile(context.Background(), path, source, func(size string) bool { return size == p.Observed[factSize] && stored != "" })
	}
	return source
}
