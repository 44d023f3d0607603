// Package secret lets private state tell whether a secret has changed, without holding it.
package secret

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"fixpoint/internal/keyed"
)

const (
	// salted starts a digest of the form pbkdf2:SALT:KEY. Its input is the secret's SHA-256, because that is all that
	// some servers show.
	salted = "pbkdf2:"
	// plain starts a bare SHA-256, which stored states may have. The next read replaces it.
	plain = "sha256:"
	// rounds makes a guess cost more than against the servers' own password hashes, and a plan about 2 ms for each secret.
	rounds = 10_000
)

// Digest returns what stands for a secret. That is last if last does already, so that a refresh changes nothing.
func Digest(secret, last string) string {
	if secret == "" {
		return ""
	}
	return DigestOfSum(sumOf(secret), last)
}

// DigestOfSum is Digest for a secret of which only the SHA-256 is known, in hexadecimal.
func DigestOfSum(sum, last string) string {
	if sum = strings.ToLower(sum); strings.HasPrefix(last, salted) && matchesSum(last, sum) {
		return last
	}
	return stretch(sum, rand.Text())
}

// Salted returns a stored digest in its salted form, for a secret that cannot be read again. Other text stays as it is.
func Salted(stored string) string {
	if sum, isPlain := strings.CutPrefix(stored, plain); isPlain {
		return DigestOfSum(sum, "")
	}
	return stored
}

// Matches reports whether a digest stands for a secret. No digest stands for no secret.
func Matches(digest, secret string) bool {
	if digest == "" || secret == "" {
		return digest == secret
	}
	return matchesSum(digest, sumOf(secret))
}

func matchesSum(digest, sum string) bool {
	rest, isSalted := strings.CutPrefix(digest, salted)
	if !isSalted {
		return digest == plain+sum
	}
	salt, _, _ := strings.Cut(rest, ":")
	return digest == stretch(sum, salt)
}

func sumOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// stretched saves repeating work that is slow on purpose. A plan compares each value several times.
var stretched keyed.Cache[string]

func stretch(sum, salt string) string {
	// It fails only for a salt that is too short for FIPS mode, and so not one of ours.
	digest, _ := stretched.Get(sum+":"+salt, func() (string, error) {
		key, err := pbkdf2.Key(sha256.New, sum, []byte(salt), rounds, sha256.Size)
		if err != nil {
			return "", err
		}
		return salted + salt + ":" + hex.EncodeToString(key), nil
	})
	return digest
}
