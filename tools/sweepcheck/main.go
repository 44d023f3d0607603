// Sweepcheck fails unless the tests have swept the creation, update and destruction of every resource type with a
// killed provider. Its argument is the directory that FIXPOINT_SWEEP_LOG named while they ran.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/providers"
)

func main() {
	if log.SetFlags(0); len(os.Args) != 2 {
		log.Fatal("usage: sweepcheck DIRECTORY")
	}
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(providers.ByName)) {
		// The names of one type share its attributes.
		names := map[*dialect.Block][]string{}
		dialects := map[*dialect.Block]*dialect.Dialect{}
		for typeName, resource := range providers.ByName[name]().Resources {
			dialect := resource.(*lifecycle.Resource).Dialect
			names[dialect.Root], dialects[dialect.Root] = append(names[dialect.Root], typeName), dialect
		}
		for root, dialect := range dialects {
			for _, operation := range operationsOf(dialect.Model) {
				if !slices.ContainsFunc(names[root], func(typeName string) bool { return swept(typeName, operation) }) {
					missing = append(missing, slices.Min(names[root])+": "+operation)
				}
			}
		}
		fmt.Printf("%s has %d resource types\n", name, len(dialects))
	}
	if slices.Sort(missing); missing != nil {
		log.Fatalf("No sweep has killed the provider in:\n%s", strings.Join(missing, "\n"))
	}
}

func operationsOf(m *converge.Model) []string {
	for _, field := range m.Fields {
		if field.OnServer() && field.Change != model.ForceNew {
			return []string{"create", "update", "destroy"}
		}
	}
	return []string{"create", "destroy"}
}

func swept(typeName, operation string) bool {
	_, err := os.Stat(filepath.Join(os.Args[1], typeName+"."+operation))
	return err == nil
}
