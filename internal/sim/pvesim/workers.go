package pvesim

import (
	"net/http"
	"strings"
	"time"
)

const daemonWorkers = 3

// workers are those of a node's pvedaemon, each of which serves one call at a time. Only a wait for an agent takes long
// enough to count.
type workers struct{ busy, mostBusy int }

// occupyWorker waits in a worker, which does not notice if the caller hangs up.
func (c *call) occupyWorker(duration time.Duration) {
	if duration == 0 {
		return
	}
	w := &c.findNode(c.node).workers
	w.busy++
	w.mostBusy = max(w.mostBusy, w.busy)
	c.sleep(c.lifetime, duration)
	w.busy--
}

// awaitWorker holds back a call that needs root's rights, as the proxy has the daemon serve those.
func (c *call) awaitWorker(method, path string) {
	if method == http.MethodGet && !strings.HasSuffix(path, "/status/current") && !strings.Contains(path, "/agent/") {
		return
	}
	for c.findNode(c.node).workers.busy >= daemonWorkers {
		if !c.sleep(c.ctx, 10*time.Millisecond) {
			panic(proxyError(statusTimedOut, "Connection timed out"))
		}
	}
}
