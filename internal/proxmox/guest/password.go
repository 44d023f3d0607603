package guest

import (
	"context"
	"crypto/sha256"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-crypt/crypt"
	"github.com/go-crypt/crypt/algorithm/shacrypt"

	"fixpoint/internal/keyed"
	"fixpoint/internal/model"
)

// cryptHash is what the server stores as it is. Anything else it takes for a password.
var cryptHash = regexp.MustCompile(`^\$([156]|2[ay])(\$.+){2}`)

// password is met by its hash.
var password = model.Kind{
	Parse: func(text string) (string, error) {
		if hash := strings.TrimSpace(text); cryptHash.MatchString(hash) {
			return hash, nil
		}
		return text, nil
	},
	Same: func(want, have string, vm model.Object) bool {
		// For Windows the server keeps the password itself in its file, where it loses its outer blanks.
		trimmed := strings.TrimSpace(want)
		return want != "" && cryptHash.MatchString(have) &&
			(hashMatches(want, have) || trimmed != want && strings.HasPrefix(vm.Get("ostype"), "w") && hashMatches(trimmed, have))
	},
	Samples: []string{"first-fake-password", "second-fake-password"},
}

// verdicts saves repeating a check that is slow on purpose. A plan asks for the same one several times.
var verdicts keyed.Cache[bool]

func hashMatches(password, hash string) bool {
	key := sha256.Sum256([]byte(hash + "\x00" + password))
	matches, err := verdicts.Get(string(key[:]), func() (bool, error) {
		// crypt(3) leaves the default number of rounds out of a hash, and the library assumes another.
		if (hash[1] == '5' || hash[1] == '6') && !strings.Contains(hash, "$rounds=") {
			hash = hash[:3] + "rounds=5000$" + hash[3:]
		}
		return crypt.CheckPassword(password, hash)
	})
	return matches && err == nil
}

var dumpedPassword = regexp.MustCompile(`(?m)^password: (.+)$`)

// readPassword replaces the mask with the password's hash, which only the generated user data shows. That costs a
// request, so it is made only if the config has changed or nothing says what the password is.
func (r *reader) readPassword(ctx context.Context) {
	if r.now.Get("cipassword") == "" {
		return
	}
	r.now.Settings["cipassword"] = model.Masked
	if known, digest := r.last.Get("cipassword"), r.last.Get("digest"); known != "" && (digest == "" || digest == r.now.Get("digest")) {
		r.now.Settings["cipassword"] = known
		return
	}
	var userData string
	// Without the hash the password in state is trusted, so a refusal is no error.
	_ = r.client.Get(ctx, r.place.Path("cloudinit", "dump"), url.Values{"type": {"user"}}, &userData)
	switch found := dumpedPassword.FindStringSubmatch(userData); {
	case found == nil || found[1] == model.Masked:
	case cryptHash.MatchString(found[1]):
		r.now.Settings["cipassword"] = found[1]
	default:
		r.now.Settings["cipassword"] = hashOf(found[1])
	}
}

// hashOf keeps a password that the server holds in clear text, as it does for Windows, out of private state.
func hashOf(password string) string {
	if hasher, err := shacrypt.New(shacrypt.WithSHA256(), shacrypt.WithRounds(5000)); err == nil {
		if hash, err := hasher.Hash(password); err == nil {
			return hash.Encode()
		}
	}
	return model.Masked
}
