package datacenter

import (
	"strconv"
	"strings"

	"fixpoint/internal/model"
	o "fixpoint/internal/proxmox/object"
)

var (
	positive = model.Whole(1, model.Unbounded)
	// schedule is a calendar event, which only the server can judge.
	schedule     = o.Line.Sampled("mon..fri 02:30", "*/30")
	absolutePath = model.Matching(`/\P{Cc}*`, "an absolute path", "/mnt/one", "/mnt/two").After(o.CleanPath)
	ipAddress    = model.AnyIP.Address("192.0.2.1", "2001:db8::53")
)

// blockSize is bytes, or KiB or MiB with a letter.
var blockSize = model.SameBy(model.Matching(`\d{1,9}[kKmM]?`, "a size such as 16k", "16k", "65536"), func(size string) string {
	digits := strings.TrimRight(size, "kKmM")
	number, _ := strconv.Atoi(digits)
	return strconv.Itoa(number << map[string]int{"k": 10, "m": 20}[strings.ToLower(size[len(digits):])])
})
