// Package sample is the switch with which make test takes a part of what a test repeats over. The part is always the same.
package sample

import (
	"hash/crc32"
	"os"

	"fixpoint/internal/testkit/acceptance"
)

// Variable turns sampling on with any value but the empty one.
const Variable = "FIXPOINT_SAMPLE"

// On reports whether tests take a sample. Under make acceptance they never do.
func On() bool { return os.Getenv(Variable) != "" && os.Getenv(acceptance.LoginVariable) == "" }

// Size returns all, or in a sample few.
func Size(all, few int) int {
	if On() {
		return few
	}
	return all
}

// Of returns all the cases, or in a sample at most so many, evenly spaced from the first.
func Of[Case any](all []Case, most int) []Case {
	if !On() || len(all) <= most {
		return all
	}
	few := make([]Case, most)
	for i := range few {
		few[i] = all[i*len(all)/most]
	}
	return few
}

// Draw returns a number below n that depends only on the name, so that a new case displaces no other.
func Draw(name string, n int) int { return int(crc32.ChecksumIEEE([]byte(name)) % uint32(n)) }
