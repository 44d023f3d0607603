package adopt

import "testing"

func TestASecretInsideAText(t *testing.T) {
	for text, want := range map[string]bool{
		"password=$ecret": true, `token: \x`: true, "secret=M|x": true, `{"DB_PASS": "x"}`: true, "pass=x": true, "cGFzc3dvcmQ9eA==": true,
		`{"DB_PASS": "$DB_PASS"}`: false, `{"DB_PASS": "M|password|The database's"}`: false, "bypass=1": false, "plain": false,
	} {
		if looksSecret("", text) != want {
			t.Errorf("%s is a secret: %t", text, !want)
		}
	}
}
