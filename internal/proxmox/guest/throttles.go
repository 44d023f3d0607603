package guest

import "fixpoint/internal/converge"

// throttleRules are the server's, which it reports only as "unable to parse drive options".
var throttleRules = []struct {
	option, other string
	needsOther    bool
}{
	{"mbps_max", "mbps", true}, {"mbps_rd_max", "mbps_rd", true}, {"mbps_wr_max", "mbps_wr", true},
	{"iops_max_length", "iops_max", true}, {"iops_rd_max_length", "iops_rd_max", true}, {"iops_wr_max_length", "iops_wr_max", true},
	{"mbps_rd", "mbps", false}, {"mbps_wr", "mbps", false}, {"iops_rd", "iops", false}, {"iops_wr", "iops", false},
}

// reviewThrottles refuses limits that do not go together. Some of them may be inherited, so a configuration cannot tell.
func reviewThrottles(p *converge.Plan) {
	for _, slot := range p.Steps.Keys() {
		if !DriveSlots.Holds(slot) {
			continue
		}
		after := p.Predicted()
		limits := func(option string) bool {
			return !p.Model.Same(slot.At(option), "", after.Get(slot.At(option)), after)
		}
		for _, rule := range throttleRules {
			concerned := p.Steps.Filter(func(step converge.Step) bool {
				return step.Address == slot.At(rule.option) || step.Address == slot.At(rule.other)
			})
			if concerned.Empty() || concerned.HasUnknown() || !limits(rule.option) {
				continue
			}
			switch predicate := "has limits on " + string(slot) + " that do not go together"; {
			case rule.needsOther && !limits(rule.other) && (!p.Creating || !p.Cloned):
				p.Refuse(concerned.Path(), predicate, "The server takes "+rule.option+" only beside "+rule.other+". Give both, or 0 for both.")
			case !rule.needsOther && limits(rule.other):
				p.Refuse(concerned.Path(), predicate, "The server takes either "+rule.other+" or "+rule.option+". Give 0 for one of them.")
			}
		}
	}
}
