package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const testSchema = `{"method":"PUT","path":"/guests/{id}","parameters":{"properties":{"name":{},"net[n]":{}}}}
{"method":"PUT","path":"/guests/all","parameters":{}}
{"method":"GET","path":"/content/{volume}","parameters":{}}
`

func dirWith(t *testing.T, name, text string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFaults(t *testing.T) {
	log := strings.ReplaceAll(`9 PUT /guests/100 name,net12
9 GET /content/local:iso/a.iso 
9 PUT /guests/100 nets,name2
9 PUT /guests/101 nets
9 PUT /guests/all name
9 POST /guests/100 
9 PUT /guests/100/more 
`, " ", "\t")
	result, err := check(dirWith(t, "1.tsv", log), dirWith(t, "api-9.1.jsonl", testSchema))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{
		"9 POST /guests/100: no such call",
		"9 PUT /guests/100/more: no such call",
		"9 PUT /guests/all: no parameter name",
		"9 PUT /guests/{id}: no parameter name2",
		"9 PUT /guests/{id}: no parameter nets",
	}, result.faults); diff != "" {
		t.Error(diff)
	}
}

func TestNothingToCheckIsAnError(t *testing.T) {
	for log, want := range map[string]string{
		"\n":                      "has no requests",
		"8\tPUT\t/guests/100\t\n": "must have one api-8.*.jsonl",
		"PUT /guests/100\n":       "is not a release",
	} {
		if _, err := check(dirWith(t, "1.tsv", log), dirWith(t, "api-9.1.jsonl", testSchema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, not %q", log, err, want)
		}
	}
}
