package api_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
)

func TestManyCallersShareFewConnections(t *testing.T) {
	var mu sync.Mutex
	connections := map[string]bool{}
	client := mock(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		connections[r.RemoteAddr] = true
		fmt.Fprint(w, `{"data":null}`)
	})
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			if err := client.Get(t.Context(), "/version", nil, nil); err != nil {
				t.Error(err)
			}
		})
	}
	if callers.Wait(); len(connections) > 8 {
		t.Errorf("100 calls used %d connections", len(connections))
	}
}
