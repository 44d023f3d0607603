package main

import (
	"time"

	"github.com/spf13/cobra"

	"fixpoint/internal/command/adopt/rehearsal"
	"fixpoint/internal/sim/onesim"
)

func simOpenNebulaCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "opennebula",
		Short: "Run a simulated OpenNebula cloud",
		Long:  "Run a simulated OpenNebula cloud with OneFlow on loopback. Its state is in memory and ends with it.",
	}
	injectFaults := faultFlag(command, onesim.FaultKinds)
	version := command.Flags().String("version", "7.4.0", "`release` to behave as, such as 6.10.5 or 7.0.2")
	start := loadable(command, onesim.Start, rehearsal.OpenNebula)
	return simulatorCommand(command, "127.0.0.1:2633", func(flags simFlags) (runningSim, error) {
		server, err := start(onesim.Options{Listen: flags.listen, Latency: flags.latency, Version: *version, StepTime: 50 * time.Millisecond})
		if err != nil {
			return runningSim{}, err
		}
		injectFaults(&server.Faults)
		login, title := server.Login(), "Simulated OpenNebula with the hosts host0, host1"
		if command.Flags().Changed("load") {
			title = "Simulated copy of an OpenNebula cloud"
		}
		return runningSim{
			title: title,
			login: login,
			close: server.Close,
			variables: []variable{
				{"OPENNEBULA_ENDPOINT", login.Endpoint},
				{"OPENNEBULA_FLOW_ENDPOINT", login.FlowEndpoint},
				{"OPENNEBULA_USERNAME", login.Username},
				{"OPENNEBULA_PASSWORD", login.Password},
			},
		}, nil
	})
}
