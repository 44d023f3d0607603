package onesim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	small   = "CPU=0.1\nMEMORY=128\n"
	aNet    = "NAME=net\nVN_MAD=dummy\nBRIDGE=br0\nAR=[TYPE=IP4,IP=10.0.0.1,SIZE=60000]"
	anImage = "NAME=img\nTYPE=DATABLOCK\nSIZE=64\nFORMAT=qcow2"
	fullVM  = small + "DISK=[IMAGE_ID=0]\nNIC=[NETWORK_ID=0]\nGRAPHICS=[TYPE=VNC]\nOS=[BOOT=disk0]\nCONTEXT=[NETWORK=YES]"
)

func call(t testing.TB, s *Server, method string, args ...any) Reply {
	t.Helper()
	reply, err := s.Call("one."+method, args...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func wantRefusal(t *testing.T, s *Server, code int, text, method string, args ...any) {
	t.Helper()
	_, err := s.Call("one."+method, args...)
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code || !strings.Contains(e.Message, text) {
		t.Fatalf("%s%v: got %#v, want code %d and %q", method, args, err, code, text)
	}
}

func info(t *testing.T, s *Server, kind string, id int) *node {
	t.Helper()
	root, err := parseXML(call(t, s, kind+".info", id).Body)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func wantState(t *testing.T, s *Server, id int, want vmState) {
	t.Helper()
	if body := info(t, s, "vm", id); body.int("STATE") != want.major || body.int("LCM_STATE") != want.lcm {
		t.Fatalf("VM %d is in %s/%s, want %s", id, body.text("STATE"), body.text("LCM_STATE"), want)
	}
}

// withVM returns a cloud with image 0, network 0 and the running VM 0.
func withVM(t testing.TB, stepTime time.Duration) *Server {
	t.Helper()
	s := start(t, Options{StepTime: stepTime})
	call(t, s, "image.allocate", anImage, 1)
	call(t, s, "vn.allocate", aNet, -1)
	s.Settle()
	call(t, s, "vm.allocate", fullVM)
	s.Settle()
	return s
}

func adminSession(s *Server) string { return exchange{}.session(s.Login()) }

func TestStartRefusesBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		"loopback only": {Listen: ":0"}, "HOST:PORT": {Listen: "2633"}, "negative": {StepTime: -1},
	} {
		if _, err := Start(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}

func TestZeroStepTimeFinishesBeforeTheNextCall(t *testing.T) {
	s := start(t, Options{})
	post(t, s, adminSession(s), "one.vm.allocate", small)
	wantState(t, s, 0, stateRunning)
}

func TestTransitionsFinishByThemselves(t *testing.T) {
	s := start(t, Options{StepTime: time.Millisecond})
	call(t, s, "vm.allocate", small)
	for s.Boots(0) == 0 {
		time.Sleep(time.Millisecond)
	}
	wantState(t, s, 0, stateRunning)
}

func TestRequestsListsOnlyHTTPCallsWithoutTheSession(t *testing.T) {
	s := withVM(t, 0)
	body := post(t, s, adminSession(s), "one.vm.info", 0, false)[1]
	got := s.Requests()
	if len(got) != 1 || got[0].Method != "one.vm.info" || !slices.Equal(got[0].Args, []any{0, false}) || got[0].ReplyBytes < len(body) {
		t.Fatalf("got %+v", got)
	}
	if s.ResetRequests(); len(s.Requests()) != 0 {
		t.Fatal("requests remain after a reset")
	}
}

func TestFailMethod(t *testing.T) {
	s := start(t, Options{})
	list := func() []string { return post(t, s, adminSession(s), "one.vmpool.infoset", "0", true)[:2] }
	for code, want := range map[int][]string{
		CodeInternal: {"0", "[one.vmpool.infoset] broken"}, FaultInternal: {"-500", "broken"},
	} {
		restore := s.FailMethod("one.vmpool.infoset", code, "broken")
		if got := list(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		call(t, s, "vmpool.infoset", "0", true)
		if restore(); list()[0] != "1" {
			t.Error("still failing after restore")
		}
	}
}

func TestMalformedCallsAreFaults(t *testing.T) {
	s := start(t, Options{})
	const open = "<methodCall><methodName>one.vm.info</methodName>"
	for body, code := range map[string]string{
		"": "-503", "{}": "-503", "<other/>": "-503", open: "-503", open + "</methodCall>": "-501",
		open + "<params><param><value><int>4294967296</int></value></param></params></methodCall>": "-503",
	} {
		if got := postRaw(t, s, body); got[0] != code {
			t.Errorf("%q: got %q, want fault %s", body, got, code)
		}
	}
}

func TestSeedKeepsObjectsByteForByte(t *testing.T) {
	s := start(t, Options{})
	paths, _ := filepath.Glob("testdata/objects/*.xml")
	bodies := map[string]string{}
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err == nil {
			err = s.Seed(body)
		}
		if err != nil {
			t.Fatal(err)
		}
		bodies[strings.TrimSuffix(filepath.Base(path), ".xml")] = strings.TrimSpace(string(body))
	}
	for name, want := range bodies {
		kind, id, _ := strings.Cut(name, "-")
		if got := call(t, s, kind+".info", number(id)).Body; got != want {
			t.Errorf("%s:%s", name, firstDifference(got, want))
		}
	}

	wantRefusal(t, s, CodeInternal, "Cannot get IP/MAC lease", "vm.allocate", small+"NIC=[NETWORK_ID=11,IP=10.151.0.20]")
	call(t, s, "vm.action", "terminate", 31)
	if id := call(t, s, "vm.allocate", small+"NIC=[NETWORK_ID=11,IP=10.151.0.20]").ID; id != 35 {
		t.Errorf("the next VM is %d, want 35", id)
	}
	if name := info(t, s, "group", 100).text("NAME"); name != "team" {
		t.Errorf("the owner's group is %q", name)
	}
	for body, want := range map[string]string{
		bodies["vm-31"]: "exists already", "<HOST/>": "cannot load", "<VM/>": "not a number", "<VM>": "EOF",
	} {
		if err := s.Seed([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkCloud's time per VM should not grow with the number of VMs.
func BenchmarkCloud(b *testing.B) {
	for _, size := range []int{1000, 10000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				s := withVM(b, 0)
				for range size {
					call(b, s, "vm.info", call(b, s, "vm.allocate", fullVM).ID)
				}
				call(b, s, "vmpool.infoextended", -2, -1, -1, -1)
				for id := range size {
					call(b, s, "vm.action", "terminate", id)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/VM")
		})
	}
}
