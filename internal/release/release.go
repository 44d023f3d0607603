// Package release says which release the programs are.
package release

// Version is set from the tag when a release is built. It names a directory of the provider mirror, so it must be
// a semantic version without a leading v.
var Version = "0.1.0"
