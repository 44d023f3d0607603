package adopt

import (
	"encoding/base64"
	"regexp"
	"strings"

	"fixpoint/internal/model"
)

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|user_?data|start_script|(^|_)(pass|pwd?|psk|auth)(_|$)|key(_base64)?$`)
	publicName = regexp.MustCompile(`(?i)pub(lic)?_?key`)
	// assignment finds DB_PASS=x and "pw": "x".
	assignment = regexp.MustCompile(`(?i)(?:\b|_)(?:pass|pwd?|psk)\\?["']?[ \t]*[=:][ \t]*\\?["']?([^\s"'\\]+)`)
	// placeholder is a value that names another, or asks OpenNebula's user for one.
	placeholder = regexp.MustCompile(`^(\$\{?[a-zA-Z_]\w*\}?$|[MO]\|)`)
	// secretText finds password=x, "token": "x", a private key, a URL with a password, and the default of a password that OpenNebula asks for.
	secretText = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|secret|token|api[_-]?key)["']?[ \t]*[=:][ \t]*\S|-object[ \t]+secret|PRIVATE KEY-----|://[^/\s:@]+:[^/\s@]+@|[MO]\|password(\|[^|"\n]*){2}\|[^|"\s\\]`)
)

func holdsSecret(text string) bool {
	for _, found := range assignment.FindAllStringSubmatch(text, -1) {
		if !placeholder.MatchString(found[1]) {
			return true
		}
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return secretText.MatchString(text) || err == nil && len(decoded) > 0 && holdsSecret(string(decoded))
}

// looksSecret judges free text that the server does not treat as secret. name is that of a variable, or empty.
func looksSecret(name, text string) bool {
	// OpenNebula's TOKEN = YES asks for a token.
	isSwitch := strings.EqualFold(text, "yes") || strings.EqualFold(text, "no")
	return text != "" && !isSwitch && secretName.MatchString(name) && !publicName.MatchString(name) || holdsSecret(text) ||
		text == model.Masked // A copy of a cluster has that in a secret's place.
}
