package guest

import (
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

// Some options are sets of words. Each word has an address of its own too, LIST:WORD, so that a dialect can own one
// word and leave the others alone. Only the list is ever sent.

// The values of a CPU flag.
const (
	flagOn  = "on"
	flagOff = "off"
)

var (
	cpuFlags     = strings.Fields("aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear pcid pdpe1gb spec-ctrl ssbd virt-ssbd")
	mountOptions = strings.Fields("discard lazytime noatime nodev noexec nosuid")
	wordLists    = []string{"flags", "mountoptions", "mount"}
)

func cpuFlagFields() fields {
	all := fields{}
	for _, name := range cpuFlags {
		all["cpu.flags:"+name] = cold(converge.OneOf(flagOn, flagOff), "", "Whether the CPU flag "+name+" is on or off. Without it the CPU model decides.")
	}
	return all
}

func mountOptionFields() fields {
	all := fields{}
	for _, name := range mountOptions {
		all["mountoptions:"+name] = cold(flag, "0", "Whether it is mounted with "+name+".")
	}
	return all
}

// spellOutWords gives each word of each list its own address.
func spellOutWords(s converge.Settings) {
	for address, list := range s {
		if key, option := converge.Split(address); key == "env" || !slices.Contains(wordLists, option) {
			continue
		}
		for _, word := range converge.Words(list) {
			value := "1"
			switch word[0] {
			case '+':
				value = flagOn
			case '-':
				value = flagOff
			}
			s[address+":"+strings.TrimLeft(word, "+-")] = value
		}
	}
}

// withWord returns a list in which one word has the value.
func withWord(list, word, value string) string {
	words := slices.DeleteFunc(converge.Words(list), func(other string) bool { return strings.TrimLeft(other, "+-") == word })
	if sign, present := map[string]string{"1": "", flagOn: "+", flagOff: "-"}[value]; present {
		words = append(words, sign+word)
	}
	slices.Sort(words)
	return strings.Join(words, ";")
}

// inLists returns the proposal with the steps for single words turned into steps for their lists.
func inLists(p *converge.Proposal) *converge.Proposal {
	result, after := *p, p.Predicted()
	result.Steps = nil
	for _, step := range p.Steps {
		if list, word, isWord := strings.Cut(step.Address, ":"); isWord {
			after.Set(list, withWord(after[list], word, step.To))
			result.Drop(list)
			step.Address, step.From, step.To = list, p.Observed[list], after[list]
		}
		result.Steps = append(result.Steps, step)
	}
	return &result
}

// infer completes what one dialect's state says with the addresses that another uses for the same thing.
func infer(s converge.Settings) {
	for address, value := range s.Clone() {
		if list, word, isWord := strings.Cut(address, ":"); isWord {
			s.Set(list, withWord(s[list], word, value))
		}
	}
	spellOutWords(s)
	nameCloudInitDrive(s)
}
