package guest

import (
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// Some options are sets of words. Each word has an address of its own too, LIST:WORD, so that a dialect can own one
// word and leave the others alone. Only the list is ever sent.

const (
	flagOn  = "on"
	flagOff = "off"
)

var (
	cpuFlags     = strings.Fields("aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear pcid pdpe1gb spec-ctrl ssbd virt-ssbd")
	mountOptions = strings.Fields("discard lazytime noatime nodev noexec nosuid")
	wordLists    = []string{"flags", "mountoptions", "mount"}
)

func cpuFlagFields() (all fields) {
	for _, name := range cpuFlags {
		all = append(all, atRestart(WordOf("cpu.flags", name), model.OneOf(flagOn, flagOff), "", "Whether the CPU flag "+name+" is on or off. Without it the CPU model decides."))
	}
	return all
}

func mountOptionFields() (all fields) {
	for _, name := range mountOptions {
		all = append(all, atRestart(WordOf("%.mountoptions", name), flag, "0", "Whether it is mounted with "+name+"."))
	}
	return all
}

// WordOf returns the address of one word of a list.
func WordOf(list model.Address, word string) model.Address { return list + ":" + model.Address(word) }

func cutWord(address model.Address) (list model.Address, word string, isWord bool) {
	text, word, isWord := strings.Cut(string(address), ":")
	return model.Address(text), word, isWord
}

// spellOutWords gives each word of each list its own address.
func spellOutWords(s model.Object) {
	for address, list := range s.Settings {
		if key, option := address.Split(); key == "env" || !slices.Contains(wordLists, option) {
			continue
		}
		for _, word := range model.Words(list) {
			value := "1"
			switch word[0] {
			case '+':
				value = flagOn
			case '-':
				value = flagOff
			}
			s.Set(WordOf(address, strings.TrimLeft(word, "+-")), value)
		}
	}
}

// withWord returns a list in which one word has the value.
func withWord(list, word, value string) string {
	words := slices.DeleteFunc(model.Words(list), func(other string) bool { return strings.TrimLeft(other, "+-") == word })
	if sign, present := map[string]string{"1": "", flagOn: "+", flagOff: "-"}[value]; present {
		words = append(words, sign+word)
	}
	slices.Sort(words)
	return strings.Join(words, ";")
}

// inLists returns the plan with the steps for single words turned into steps for their lists.
func inLists(p *converge.Plan) *converge.Plan {
	result, after := *p, p.Predicted()
	for _, step := range p.Steps.Settings {
		if list, word, isWord := cutWord(step.Address); isWord {
			after.Set(list, withWord(after.Get(list), word, step.To))
			result.Steps.Drop(step.Address)
			step.Address, step.From, step.To = list, p.Observed.Get(list), after.Get(list)
			result.Steps.Add(step)
		}
	}
	return &result
}

// infer completes what one dialect's state says with the addresses that another uses for the same thing.
func infer(s model.Object) {
	for address, value := range maps.Clone(s.Settings) {
		if list, word, isWord := cutWord(address); isWord {
			s.Set(list, withWord(s.Get(list), word, value))
		}
	}
	spellOutWords(s)
	nameCloudInitDrive(s)
}
