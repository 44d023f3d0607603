package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"fixpoint/internal/sim/fault"
)

// faultFlag adds --fault to a simulator's command, and returns what hands the given faults to the simulator.
func faultFlag(command *cobra.Command, kinds []fault.Kind) func(*fault.Queue) {
	var faults []fault.Fault
	usage := fmt.Sprintf("fail once, at the N-th request that contains CALL: `KIND[@N][:CALL]` with a KIND from %v; may be repeated", kinds)
	command.Flags().Func("fault", usage, func(text string) error {
		parsed, err := fault.Parse(text, kinds)
		faults = append(faults, parsed)
		return err
	})
	return func(queue *fault.Queue) {
		for _, f := range faults {
			queue.Inject(f)
		}
	}
}
