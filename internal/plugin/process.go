package plugin

import (
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

// heapFloor spaces out garbage collections: a plan keeps little and discards much. It is never touched, so it takes
// no memory itself. A higher GC percentage would also multiply a large heap.
const heapFloor = 32 << 20

// CLIProcess is the id of the process that started this one.
var CLIProcess = os.Getppid()

// Serve answers the CLI that started this process, until it is done.
func Serve(address string, provider *Provider) error { return serve(address, newServer(provider)) }

func serve(address string, answers tfprotov6.ProviderServer) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	// The libraries log every call unless they are told not to, and the CLI parses each line only to drop it.
	if !slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TF_LOG") }) {
		for _, logger := range []string{"SDK", "SDK_PROTO", "PROVIDER_" + strings.ToUpper(path.Base(address))} {
			if err := os.Setenv("TF_LOG_"+logger, "off"); err != nil {
				return err
			}
		}
	}
	return tf6server.Serve(address, func() tfprotov6.ProviderServer { return answers })
}
