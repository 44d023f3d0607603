package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fixpoint/internal/command/adopt/rehearsal"
	"fixpoint/internal/sim/pvesim"
)

type proxmoxLogin struct {
	pvesim.Login
	SSH map[string]string `json:"ssh"` // host:port by node
}

func simProxmoxCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "proxmox",
		Short: "Run a simulated Proxmox VE cluster",
		Long:  "Run a simulated Proxmox VE cluster over HTTPS on loopback. Its state is in memory and ends with it.",
		Example: `  fixpoint sim proxmox
  fixpoint sim proxmox -- tofu test
  fixpoint sim proxmox --nodes pve1,pve2,pve3 --version 8 --listen 127.0.0.1:0
  fixpoint sim proxmox --load cluster.json   # a copy of what fixpoint adopt --save described`,
	}
	nodes := command.Flags().String("nodes", "px01,px02", "node `names`, separated by commas")
	version := command.Flags().String("version", "9", "`release` to behave as: 9, 8, or one of 8.1 to 8.4")
	seed := command.Flags().Uint64("seed", 0, "`number` that decides how long each task takes (default $"+pvesim.SeedVariable+", or 1)")
	start := loadable(command, pvesim.Start, rehearsal.Proxmox, "nodes", "version")
	injectFaults := faultFlag(command, pvesim.FaultKinds)
	return simulatorCommand(command, "127.0.0.1:8006", func(flags simFlags) (runningSim, error) {
		names := strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(*nodes))
		if len(names) == 0 {
			return runningSim{}, fmt.Errorf("--nodes needs at least one name, not %q", *nodes)
		}
		server, err := start(pvesim.Options{
			Listen: flags.listen, Nodes: names, Release: *version, Seed: *seed, Latency: flags.latency,
			TaskTime: 50 * time.Millisecond, StatusLag: time.Second, AuthFailureDelay: time.Second, LockTimeout: 10 * time.Second,
		})
		if err != nil {
			return runningSim{}, err
		}
		injectFaults(&server.Faults)
		login := proxmoxLogin{Login: server.Login(), SSH: map[string]string{}}
		var described []string
		for _, name := range server.Nodes() {
			login.SSH[name] = server.SSHAddress(name)
			described = append(described, name+" (SSH as root at "+login.SSH[name]+")")
		}
		return runningSim{
			title: "Simulated Proxmox VE with the nodes " + strings.Join(described, ", "),
			login: login,
			close: server.Close,
			rivals: strings.Fields("PROXMOX_VE_API_TOKEN PROXMOX_VE_AUTH_TICKET PROXMOX_VE_CSRF_PREVENTION_TOKEN PM_VE_API_TOKEN PM_API_TOKEN_ID PM_API_TOKEN_SECRET " +
				"PROXMOX_VE_CA_CERTIFICATE PROXMOX_VE_FINGERPRINT"),
			variables: []variable{
				{"PROXMOX_VE_ENDPOINT", login.Endpoint},
				{"PROXMOX_VE_USERNAME", login.Username},
				{"PROXMOX_VE_PASSWORD", login.Password},
				{"PROXMOX_VE_INSECURE", "true"},
				{"PM_API_URL", login.Endpoint + "api2/json"},
				{"PM_USER", login.Username},
				{"PM_PASS", login.Password},
				{"PM_TLS_INSECURE", "true"},
			},
		}, nil
	})
}
