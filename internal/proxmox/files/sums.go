package files

import (
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/secret"
)

// salted returns what private state may hold of a SHA-256 checksum, since a file can be little more than a password.
// That is stored itself if it stands for the same content, so that the two can be compared as text.
func salted(sum, stored string) string {
	if sum == stored {
		return stored
	}
	return secret.DigestOfSum(sum, stored)
}

// saltSums replaces the bare checksums that a stored state may have.
func saltSums(facts c.Settings) {
	for _, fact := range []string{factSum, factSourceSum} {
		if sum := facts[fact]; sum != "" && !strings.Contains(sum, ":") {
			facts[fact] = secret.DigestOfSum(sum, facts[factSum])
		}
	}
}
