package main

// exceptions are the faults that a test causes on purpose.
var exceptions = []string{
	// The server's refusal is what tells a user of release 8 that rules need 9.
	"8 GET /cluster/ha/rules/walk: no such call",
	"8 POST /cluster/ha/rules: no such call",
}
