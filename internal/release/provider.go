package release

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path"

	"fixpoint/internal/plugin"
)

const providerHelp = `%s is a provider plugin. OpenTofu or Terraform starts it.

Usage:
  %[1]s --version

Examples:
  fixpoint try       # plan an existing project with it, changing nothing
  fixpoint install   # put it where tofu init and terraform init find it
`

// RunProvider is the whole of a provider's program.
func RunProvider(address string, provider *plugin.Provider) {
	program := "terraform-provider-" + path.Base(address)
	flags := flag.NewFlagSet(program, flag.ExitOnError)
	flags.Usage = func() { fmt.Printf(providerHelp, program) }
	version := flags.Bool("version", false, "")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if *version {
		fmt.Println(program, "version", Version)
	} else if err := plugin.Serve(address, provider); err != nil {
		log.Fatal(err)
	}
}
