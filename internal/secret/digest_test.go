package secret

import (
	"strings"
	"testing"
)

// sum is the SHA-256 of "abc", from FIPS 180-2.
const sum = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func TestADigestIsSaltedAndStaysWhileItsSecretDoes(t *testing.T) {
	first, second := Digest("abc", ""), Digest("abc", "")
	if first == second || strings.Contains(first, sum[:16]) {
		t.Errorf("two digests of one secret are %s and %s", first, second)
	}
	if !Matches(first, "abc") || Matches(first, "abd") || Matches(first, "") || Matches("", "abc") || !Matches("", "") {
		t.Errorf("%s does not stand for its secret alone", first)
	}
	if Digest("abc", first) != first || DigestOfSum(strings.ToUpper(sum), first) != first || Digest("abd", first) == first {
		t.Error("a read does not keep the last digest for exactly the same secret")
	}
}

func TestAStoredPlainSumMatchesAndIsReplaced(t *testing.T) {
	stored := "sha256:" + sum
	if !Matches(stored, "abc") || Matches(stored, "abd") {
		t.Error("a plain sum does not stand for its secret alone")
	}
	if next := Digest("abc", stored); strings.Contains(next, sum[:16]) || !Matches(next, "abc") {
		t.Errorf("the next read stores %s", next)
	}
}
