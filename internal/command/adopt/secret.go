package adopt

import (
	"regexp"
	"strings"

	"fixpoint/internal/model"
)

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|user_?data|start_script|(^|_)(pass|pwd?|psk|auth)(_|$)|key(_base64)?$`)
	publicName = regexp.MustCompile(`(?i)pub(lic)?_?key`)
	// secretText finds password=x, "token": "x", a private key, and a URL with a password.
	secretText = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|secret|token|api[_-]?key)["']?[ \t]*[=:][ \t]*\S|-object[ \t]+secret|PRIVATE KEY-----|://[^/\s:@]+:[^/\s@]+@`)
)

// looksSecret judges free text that the server does not treat as secret. name is that of a variable, or empty.
func looksSecret(name, text string) bool {
	// OpenNebula's TOKEN = YES asks for a token.
	isSwitch := strings.EqualFold(text, "yes") || strings.EqualFold(text, "no")
	return text != "" && !isSwitch && secretName.MatchString(name) && !publicName.MatchString(name) || secretText.MatchString(text) ||
		text == model.Masked // A copy of a cluster has that in a secret's place.
}
