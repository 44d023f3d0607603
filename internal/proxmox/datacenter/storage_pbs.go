package datacenter

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	o "fixpoint/internal/proxmox/object"
)

const (
	keyAddress = "encryption-key"
	// generate is set while the storage has a key, since the server does not say who made it.
	generate       model.Address = "generate"
	keyFingerprint model.Address = "key-fingerprint"
	// noFingerprint is how a key without a fingerprint reads.
	noFingerprint = "1"
	keyLost       = "The backups that were made with it can be restored only with a copy of that key."
)

func fingerprintOf(key string) (string, error) {
	var parsed struct{ Data, Fingerprint string }
	if json.Unmarshal([]byte(key), &parsed) != nil || parsed.Data == "" {
		return "", errors.New("must be a key in JSON, as proxmox-backup-client writes it")
	}
	return parsed.Fingerprint, nil
}

// encryptionKey reads back as its fingerprint.
var encryptionKey = model.Kind{
	Parse: func(text string) (string, error) {
		_, err := fingerprintOf(text)
		return strings.TrimSpace(text), err
	},
	Same: func(want, have string, _ model.Object) bool {
		fingerprint, _ := fingerprintOf(want)
		return fingerprint != "" && strings.EqualFold(fingerprint, have)
	},
	Samples: []string{`{"data":"b25l","fingerprint":"aa:aa"}`, `{"data":"dHdv","fingerprint":"bb:bb"}`},
}

var generatedKey = o.ShownOnce{
	Name: "generated_encryption_key", If: generates,
	Doc:  "The key that the server generated. It is shown only once: keep a copy, since no backup can be restored without it.",
	From: func(reply o.Reply, _ model.Object) string { return reply.Options("config", "")[keyAddress] },
}

// keySource is a way to ask for a key. A key that neither has asked for is never removed.
func keySource(field *dialect.Attr) *dialect.Attr {
	return field.Alias().IfOmitted(model.WhateverIsThere).With(o.StatedInState)
}

var pbs = storage("pbs", "A storage on a Proxmox Backup Server.", []string{"backup"}, &o.Type{
	Members: dialect.Members{
		server("The backup server."),
		dialect.String("datastore", "datastore").Of(o.Line, "The datastore's name on that server.").Required().ForceNew(),
		dialect.String("namespace", "namespace").Of(o.Line.Sampled("one/a", "two"), "The namespace within the datastore."),
		dialect.String("username", "username").Of(o.Line.Sampled("one@pbs", "two@pbs!pve"), "The account or token to log in with.").Required(),
		password(),
		dialect.String("fingerprint", "fingerprint").Of(model.SameBy(model.Matching(`([[:xdigit:]]{2}:){31}[[:xdigit:]]{2}`, "32 bytes in hexadecimal, joined by colons",
			strings.Repeat("ab:", 31)+"01", strings.Repeat("AB:", 31)+"02"), strings.ToLower), "The SHA-256 fingerprint of the server's certificate."),
		keySource(dialect.String("encryption_key", keyAddress).Of(encryptionKey, "The key that backups are encrypted with.").Secret()),
		keySource(dialect.Bool("generate_encryption_key", generate).Of(model.Flag, "Has the server generate a key, if the storage has none.").Absent("0").With(o.Local)),
		dialect.String("encryption_key_fingerprint", keyFingerprint).Of(model.Text, "The fingerprint of the key in use.").Output().With(o.Local),
		sharedOutput(), backups(),
	},
	// A new key would open none of the backups.
	Adoption:  lifecycle.Adoption{LeftToOthers: []string{"generate_encryption_key"}},
	ShownOnce: generatedKey,
	Review:    reviewKey,
	Prepare:   prepareKey,
	OnRead:    readKey,
	Data: func(have model.Object) string {
		return map[bool]string{true: "its encryption key"}[have.Get(generate) != ""]
	},
	AlsoDeleted: func(have model.Object) string {
		if have.Get(generate) == "" {
			return ""
		}
		return "Its encryption key is deleted. " + keyLost
	},
})

func generates(p *converge.Plan) bool {
	step, _ := p.Steps.Find(generate)
	return step.To == "1"
}

func readKey(ctx context.Context, d o.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	reply, err := d.Fetch(ctx, last)
	if err != nil {
		return model.Object{}, d.AsGone(err)
	}
	now, err := d.Settings(reply, last, occasion)
	if err != nil {
		return model.Object{}, err
	}
	key := reply.Text(keyAddress)
	if key != noFingerprint {
		now.Set(keyAddress, key)
		now.Set(keyFingerprint, key)
	}
	if key != "" {
		now.Settings[generate] = "1"
	}
	return now, nil
}

func reviewKey(p *converge.Plan) {
	reviewRetention(p)
	// Both attributes are about one key, so the one that asks for it prevails over the other's absence.
	if step, _ := p.Steps.Find(keyAddress); p.Intent.Get(keyAddress) != "" || step.Unknown {
		p.Steps.Drop(generate)
	} else if p.Intent.Get(generate) == "1" {
		p.Steps.Drop(keyAddress)
	}
	i := slices.IndexFunc(p.Steps.Settings, func(step converge.Step) bool { return step.Address == keyAddress || step.Address == generate })
	if i < 0 {
		if p.Intent.Get(generate) == "1" && len(p.LastApplied.Settings) > 0 && p.LastApplied.Get(generate) != "1" {
			p.Warn(nil, "has a key that generated_encryption_key lacks", "An interrupted apply or somebody else has set it, and no backup can be restored without it. "+
				"Copy it from /etc/pve/priv/storage/"+p.Observed.Get("storage")+".enc on a node, and then leave generate_encryption_key out.")
		}
		return
	}
	p.Unknown(keyFingerprint)
	if step, _ := p.Steps.Find(generate); step.To == "1" || step.Unknown {
		p.UnknownFact(o.FactShownOnce)
	}
	if p.Observed.Get(generate) != "" {
		p.Announce(converge.Effect{Gate: converge.DataLoss, Name: "the loss of its encryption key"}, p.Steps.Settings[i].Path, "will lose its encryption key", keyLost)
	}
}

func prepareKey(change *lifecycle.Change, params url.Values) {
	if generates(change.Plan) {
		params.Set(keyAddress, "autogen")
	} else if change.Steps.Has(generate) && !change.Steps.Has(keyAddress) {
		params.Set("delete", strings.TrimPrefix(params.Get("delete")+","+keyAddress, ","))
	}
}
