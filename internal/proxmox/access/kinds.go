package access

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	o "fixpoint/internal/proxmox/object"
)

const (
	namePattern = `[A-Za-z][\w.-]+`
	userPattern = `[^\s:/,;]+@` + namePattern
)

var (
	userID    = model.Matching(userPattern, "a user's name with its realm, such as alice@pve", "one@pve", "two@pve")
	tokenID   = model.Matching(userPattern+"!"+namePattern, "a token's id such as alice@pve!ci", "one@pve!ci", "two@pve!ci")
	plainName = model.Matching(`[\w.-]+`, "letters, digits, dots, hyphens and underscores", "one", "two")
	longName  = model.Matching(namePattern, "a letter followed by letters, digits, dots, hyphens and underscores", "one", "two")
	privilege = model.Matching(`[A-Za-z]+(\.[A-Za-z]+)+`, "a privilege such as VM.Audit", "VM.Audit", "Sys.Audit")
	roleID    = plainName.Sampled("PVEAuditor", "PVEVMUser")
	aclPath   = model.Matching(`[\w./-]+`, "a path such as /vms/100", "/vms", "/storage/shared").After(o.CleanPath)
)

// expiry is a time that the server keeps in seconds. Zero means never.
func expiry(name, doc string) *dialect.Attr {
	attr := dialect.Converted(name, cty.String, "expire", func(value cty.Value) (string, error) {
		text := strings.ToUpper(strings.TrimSpace(value.AsString()))
		if text == "" {
			return "", nil
		}
		moment, err := time.Parse(time.RFC3339, text)
		if err != nil || moment.Unix() < 0 {
			return "", errors.New("must be a time after 1970, such as 2030-01-31T12:00:00Z")
		}
		return strconv.FormatInt(moment.Unix(), 10), nil
	}, func(text string) cty.Value {
		seconds, _ := strconv.ParseInt(text, 10, 64)
		return cty.StringVal(time.Unix(seconds, 0).UTC().Format(time.RFC3339))
	})
	return attr.Of(model.Text.Sampled("4000000000", "4100000000"), doc).Absent("0")
}
