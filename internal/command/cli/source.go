package cli

import (
	"runtime"
	"slices"
	"strings"
)

// The hosts that a source address without one has in each CLI.
const (
	TofuRegistry      = "registry.opentofu.org"
	TerraformRegistry = "registry.terraform.io"
)

// Source is a provider's address, in lower case. An empty Host stands for the CLI's own registry.
type Source struct{ Host, Namespace, Type string }

// Incumbents are the providers that ours can stand in for.
var Incumbents = []Source{{"", "bpg", "proxmox"}, {"", "telmate", "proxmox"}, {"", "opennebula", "opennebula"}}

// Ours are our providers.
var Ours = []Source{Incumbents[0].Successor(), Incumbents[2].Successor()}

// Sources returns our addresses, and those of the incumbents in both registries.
func Sources() []Source {
	sources := slices.Clone(Ours)
	for _, incumbent := range Incumbents {
		sources = append(sources, incumbent.InFull()...)
	}
	return sources
}

// ParseSource reads NAMESPACE/TYPE or HOST/NAMESPACE/TYPE. Anything else gives the zero Source.
func ParseSource(text string) Source {
	switch parts := strings.Split(strings.ToLower(strings.Trim(text, "/ \t\r\n")), "/"); len(parts) {
	case 2:
		return Source{"", parts[0], parts[1]}
	case 3:
		return Source{parts[0], parts[1], parts[2]}
	}
	return Source{}
}

func (s Source) String() string { return strings.TrimPrefix(s.Host+"/"+s.Namespace+"/"+s.Type, "/") }

// InFull returns every address that s can mean.
func (s Source) InFull() []Source {
	if s.Host != "" {
		return []Source{s}
	}
	return []Source{{TofuRegistry, s.Namespace, s.Type}, {TerraformRegistry, s.Namespace, s.Type}}
}

// IsIncumbent also holds for a copy under another host, as private registries and local builds have.
func (s Source) IsIncumbent() bool {
	return slices.Contains(Incumbents, Source{"", s.Namespace, s.Type})
}

// IsServed reports whether one of our providers can answer for the address.
func (s Source) IsServed() bool { return s.IsIncumbent() || slices.Contains(Ours, s) }

// Successor returns our provider of the same type. Its domain is reserved, so it can never be anybody's registry.
func (s Source) Successor() Source { return Source{"fixpoint.invalid", "fixpoint", s.Type} }

// Program returns the name that the provider's program has, or starts with.
func (s Source) Program() string { return "terraform-provider-" + s.Type }

// ProgramSuffix ends the file name of a program on this system.
func ProgramSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}
