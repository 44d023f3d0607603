package datacenter

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	o "fixpoint/internal/proxmox/object"
)

const (
	keyAddress = "encryption-key"
	// generate is set while the storage has a key, since the server does not say who made it.
	generate       = "generate"
	keyFingerprint = "key-fingerprint"
	// unprinted is how a key without a fingerprint reads.
	unprinted = "1"
	keyLost   = "The backups that were made with it can be restored only with a copy of that key."
)

func fingerprintOf(key string) (string, error) {
	var parsed struct{ Data, Fingerprint string }
	if json.Unmarshal([]byte(key), &parsed) != nil || parsed.Data == "" {
		return "", errors.New("must be a key in JSON, as proxmox-backup-client writes it")
	}
	return parsed.Fingerprint, nil
}

// encryptionKey reads back as its fingerprint.
var encryptionKey = c.Kind{
	Parse: func(text string) (string, error) {
		_, err := fingerprintOf(text)
		return strings.TrimSpace(text), err
	},
	Same: func(want, have string, _ c.Settings) bool {
		fingerprint, _ := fingerprintOf(want)
		return fingerprint != "" && strings.EqualFold(fingerprint, have)
	},
	Samples: []string{`{"data":"b25l","fingerprint":"aa:aa"}`, `{"data":"dHdv","fingerprint":"bb:bb"}`},
}

var generatedKey = o.String("generated_encryption_key", "config."+keyAddress, c.Text,
	"The key that the server generated. It is shown only once: keep a copy, since no backup can be restored without it.").OnceIf(generates)

// keySource is a way to ask for a key. A key that neither has asked for is never removed.
func keySource(field *o.Field) *o.Field {
	field.Attr.Alias()
	return field.Loose().Verbatim()
}

var pbs = storage("pbs", "A storage on a Proxmox Backup Server.", []string{"backup"}, &o.Type{
	Members: o.Members{
		server("The backup server."),
		o.String("datastore", "datastore", o.Line, "The datastore's name on that server.").Required().Fixed(),
		o.String("namespace", "namespace", o.Line.Sampled("one/a", "two"), "The namespace within the datastore."),
		o.String("username", "username", o.Line.Sampled("one@pbs", "two@pbs!pve"), "The account or token to log in with.").Required(),
		password(),
		o.String("fingerprint", "fingerprint", meaning(c.Matching(`([[:xdigit:]]{2}:){31}[[:xdigit:]]{2}`, "32 bytes in hexadecimal, joined by colons",
			strings.Repeat("ab:", 31)+"01", strings.Repeat("AB:", 31)+"02"), strings.ToLower), "The SHA-256 fingerprint of the server's certificate."),
		keySource(o.String("encryption_key", keyAddress, encryptionKey, "The key that backups are encrypted with.").Secret()),
		keySource(o.Bool("generate_encryption_key", generate, "Has the server generate a key, if the storage has none.").Absent("0").Local()),
		generatedKey,
		o.String("encryption_key_fingerprint", keyFingerprint, c.Text, "The fingerprint of the key in use.").Output().Local(),
		sharedOutput(), backups(),
	},
	Review:  reviewKey,
	Prepare: prepareKey,
	OnRead:  readKey,
	Losses: func(have c.Settings) string {
		if have[generate] == "" {
			return ""
		}
		return "Its encryption key is deleted. " + keyLost
	},
})

func generates(p *c.Proposal) bool {
	step, _ := p.Steps.Find(generate)
	return step.To == "1"
}

func readKey(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	var reply o.Reply
	if err := d.Call(ctx, "GET "+d.Type.Path, last, nil, &reply); err != nil {
		return nil, d.Proven(err)
	}
	now, err := d.Settings(reply, last, occasion)
	if err != nil {
		return nil, err
	}
	key := reply.Text(keyAddress)
	if key != unprinted {
		now.Set(keyAddress, key)
		now.Set(keyFingerprint, key)
	}
	if key != "" {
		now[generate] = "1"
	}
	return now, nil
}

func reviewKey(p *c.Proposal) {
	reviewRetention(p)
	// Both attributes are about one key, so the one that asks for it prevails over the other's absence.
	if step, _ := p.Steps.Find(keyAddress); p.Intent[keyAddress] != "" || step.Unknown {
		p.Drop(generate)
	} else if p.Intent[generate] == "1" {
		p.Drop(keyAddress)
	}
	i := slices.IndexFunc(p.Steps, func(step c.Step) bool { return step.Address == keyAddress || step.Address == generate })
	if i < 0 {
		if p.Intent[generate] == "1" && len(p.Earlier) > 0 && p.Earlier[generate] != "1" {
			p.Warn(nil, "has a key that generated_encryption_key lacks", "An interrupted apply or somebody else has set it, and no backup can be restored without it. "+
				"Copy it from /etc/pve/priv/storage/"+p.Observed["storage"]+".enc on a node, and then leave generate_encryption_key out.")
		}
		return
	}
	p.Unknown(keyFingerprint)
	if step, _ := p.Steps.Find(generate); step.To == "1" || step.Unknown {
		p.Unknown(generatedKey.Attr.Addresses[0])
	}
	if p.Observed[generate] != "" {
		p.Announce("the encryption key is discarded", p.Steps[i].Path, "will lose its encryption key", keyLost)
	}
}

func prepareKey(change *lifecycle.Change, params url.Values) {
	if generates(change.Proposal) {
		params.Set(keyAddress, "autogen")
	} else if change.Steps.Has(generate) && !change.Steps.Has(keyAddress) {
		params.Set("delete", strings.TrimPrefix(params.Get("delete")+","+keyAddress, ","))
	}
}
