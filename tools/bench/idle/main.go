// Command idle is a provider with our schema that does nothing. Its file name says which of the two it is.
package main

import (
	"log"
	"os"
	"strings"

	"fixpoint/internal/plugin/idle"
	"fixpoint/internal/providers"
)

func main() {
	name := os.Args[0][strings.LastIndex(os.Args[0], "-")+1:]
	if err := idle.Serve("fixpoint.invalid/fixpoint/"+name, providers.ByName[name]()); err != nil {
		log.Fatal(err)
	}
}
