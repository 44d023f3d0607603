// Command requestcheck checks the requests that the tests sent against Proxmox's API schema.
package main

import (
	"fmt"
	"log"
	"os"
)

const usage = `usage: requestcheck LOG_DIR SCHEMA_DIR
LOG_DIR is what FIXPOINT_REQUEST_LOG named while the tests ran. SCHEMA_DIR has an api-MAJOR.MINOR.jsonl for each release.`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal(usage)
	}
	result, err := check(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	for _, fault := range result.faults {
		fmt.Println(fault)
	}
	fmt.Printf("%d distinct requests checked: %d faults, %d known exceptions\n", result.requests, len(result.faults), result.excused)
	if len(result.faults) > 0 {
		os.Exit(1)
	}
}
