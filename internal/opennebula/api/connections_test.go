package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

func TestManyReadersShareFewConnections(t *testing.T) {
	var mu sync.Mutex
	connections := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		connections[r.RemoteAddr] = true
		fmt.Fprint(w, result(1, "&lt;VM/&gt;", 0))
	}))
	defer server.Close()
	client, err := New(Login{Endpoint: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var callers sync.WaitGroup
	for id := range 100 {
		callers.Go(func() {
			if _, err := client.Read(t.Context(), "vm.info", id); err != nil {
				t.Error(err)
			}
		})
	}
	if callers.Wait(); len(connections) > maxConnections {
		t.Errorf("100 calls used %d connections", len(connections))
	}
}
