package object

import (
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/secret"
)

// The server stores some values in another form than it was sent: it expands $NAME, and encrypts passwords. Such a
// value is reported as it was sent for as long as the stored form stays the same.

// justWritten stands for the stored form until the read that follows a write.
const justWritten = "?"

const storedPrefix = "stored."

// StoredForm is the fact that has what the server made of the value at an address, or a digest of that.
func StoredForm(address model.Address) model.Fact { return storedPrefix + model.Fact(address) }

// Reference matches $NAME, $NAME[KEY] and $NAME[KEY, KEY=value], and also an escaped character.
var Reference = regexp.MustCompile(`\\(?s:.)|\$(\w+)(\[[ \t]*\w+[ \t]*(?:,[ \t]*\w+[ \t]*=[ \t]*(?:"[^"]*"|[A-Za-z0-9]+)[ \t]*)?\])?`)

// fileReference names an image, which the server replaces with SOURCE:'NAME'.
var fileReference = regexp.MustCompile(`(?i)\$FILE\[`)

// References returns where each reference in a text starts and ends, followed by the same for its name and selector.
func References(text string) (found [][]int) {
	for _, match := range Reference.FindAllStringSubmatchIndex(text, -1) {
		if match[2] >= 0 {
			found = append(found, match)
		}
	}
	return found
}

// CouldExpand reports whether the server may have made stored out of sent. A name that is not known fits anything.
func CouldExpand(sent, stored string, known map[string]string) bool {
	if fileReference.MatchString(sent) {
		return len(fileReference.FindAllString(sent, -1)) == strings.Count(stored, ":'")
	}
	references := References(sent)
	pattern, from := `(?s)^`, 0
	for _, match := range references {
		pattern += regexp.QuoteMeta(sent[from:match[0]])
		if value, ok := known[strings.ToUpper(sent[match[2]:match[1]])]; ok {
			pattern += regexp.QuoteMeta(value)
		} else {
			pattern += ".*"
		}
		// The server's scanner swallows line ends that follow a reference.
		pattern, from = pattern+`\n*`, len(sent)-len(strings.TrimLeft(sent[match[1]:], "\n"))
	}
	fits, _ := regexp.MatchString(pattern+regexp.QuoteMeta(sent[from:])+`$`, stored)
	return fits && len(references) > 0
}

func (t *Type) expands(address model.Address, value string) bool {
	return t.Expands != nil && t.Expands(address) && len(References(value)) > 0
}

// RememberSent tells the next read which of the written steps have values that the server does not keep as they are.
func (j *Job) RememberSent(written func(address model.Address) bool) {
	for _, step := range j.Steps.Settings {
		switch {
		case !written(step.Address):
			continue
		case j.Type.encrypts(step.Address) && step.To != "":
			j.Next.Set(step.Address, secret.Digest(step.To, ""))
		case j.Type.expands(step.Address, step.To):
			j.Next.Set(step.Address, step.To)
		default:
			if j.Type.expands(step.Address, step.From) {
				j.Next.Set(step.Address, "")
			}
			j.Next.Facts.Set(StoredForm(step.Address), "")
			continue
		}
		j.Next.Facts.Set(StoredForm(step.Address), justWritten)
	}
}

func (t *Type) encrypts(address model.Address) bool {
	field := t.model.Fields[address]
	return field != nil && field.Secret && InTemplate(address) && address != ConsolePassword
}

// ConsolePassword is the one secret in a template that the server returns in clear.
const ConsolePassword model.Address = "GRAPHICS.PASSWD"

// publicReferences are the usual ones. They are spared the digest, which is slow on purpose.
var publicReferences = strings.Fields("NAME VMID UID UNAME GID GNAME USER[SSH_PUBLIC_KEY]")

func mayExpandToSecret(sent string) bool {
	return slices.ContainsFunc(References(sent), func(match []int) bool {
		return !slices.Contains(publicReferences, strings.ToUpper(sent[match[2]:match[1]]))
	})
}

// restoreExpanded reports expanded values as they were sent.
func (r *Reading) restoreExpanded() {
	for fact, form := range r.Last.Facts {
		if address, ok := strings.CutPrefix(string(fact), storedPrefix); ok && r.Out.Facts[fact] == "" && !r.Type.encrypts(model.Address(address)) {
			r.Out.Facts[fact] = secret.Salted(form)
		}
	}
	for address, sent := range r.Last.Settings {
		if !r.Type.expands(address, sent) || r.Type.encrypts(address) {
			continue
		}
		stored, form := "="+r.Out.Get(address), r.Last.Facts[StoredForm(address)]
		if form == justWritten || form == stored || secret.Matches(form, stored) || form == "" && CouldExpand(sent, r.Out.Get(address), nil) {
			if mayExpandToSecret(sent) {
				stored = secret.Digest(stored, form)
			}
			r.Out.Settings[address], r.Out.Facts[StoredForm(address)] = sent, stored
		}
	}
}

// hideSecrets replaces each secret with a digest of its clear text, or with the mask where that is not known.
func (r *Reading) hideSecrets() error {
	var clearText model.Settings
	for address := range r.Model.Fields {
		stored := r.Out.Get(address)
		if address == ConsolePassword {
			r.Out.Set(address, secret.Digest(stored, r.Last.Get(address)))
		}
		if stored == "" || !r.Type.encrypts(address) {
			continue
		}
		form := r.Last.Facts[StoredForm(address)]
		r.Out.Facts[StoredForm(address)] = secret.Digest(stored, form)
		if r.Last.Get(address) != "" && (form == "" || form == justWritten || secret.Matches(form, stored)) {
			r.Out.Settings[address] = secret.Salted(r.Last.Get(address))
			continue
		}
		if clearText == nil {
			var err error
			if clearText, err = r.decrypted(); err != nil {
				return err
			}
		}
		// Only an administrator gets the clear text. To others a changed secret differs from every value.
		if r.Out.Settings[address] = secret.Digest(clearText.Get(address), r.Last.Get(address)); clearText.Get(address) == stored && form == "" {
			r.Out.Settings[address] = model.Masked
		}
	}
	return nil
}

func (r *Reading) decrypted() (model.Settings, error) {
	args := []any{api.Number(r.Last.Get("id")), true}
	if r.Type.Pool == Templates {
		args = []any{args[0], false, true}
	}
	body, err := r.Read(r.Context, r.Type.Pool.Method+".info", args...)
	settings := model.Settings{}
	Flatten(settings, body.Child("TEMPLATE"))
	Flatten(settings, body.Child("USER_TEMPLATE"))
	return settings, err
}
