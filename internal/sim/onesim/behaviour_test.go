package onesim

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// These tests cover what the recordings cannot show or do not reach. The expectations come from the daemon's source.

func TestBusyVMRefusesAndLags(t *testing.T) {
	s := withVM(t, time.Hour)
	call(t, s, "vm.attach", 0, "DISK=[IMAGE_ID=0]")
	wantState(t, s, 0, stateHotplug)
	wantRefusal(t, s, CodeAction, "wrong state HOTPLUG", "vm.attachnic", 0, "NIC=[NETWORK_ID=0]")
	wantRefusal(t, s, CodeAction, "wrong state HOTPLUG", "vm.action", "terminate", 0)
	wantRefusal(t, s, CodeInternal, "in state HOTPLUG", "vm.updateconf", 0, "OS=[ARCH=i686]", 1)
	s.Settle()

	call(t, s, "vm.action", "poweroff", 0)
	wantState(t, s, 0, stateRunning)
	s.Settle()
	wantState(t, s, 0, statePoweroff)
}

func TestNewNetworkAndImageAreNotReadyAtOnce(t *testing.T) {
	s := start(t, Options{StepTime: time.Hour})
	call(t, s, "vn.allocate", aNet, -1)
	call(t, s, "image.allocate", anImage, 1)
	wantRefusal(t, s, CodeAction, "LOCK_CREATE", "vn.hold", 0, "LEASES=[IP=10.0.0.1]")
	wantRefusal(t, s, CodeAction, "LOCK_CREATE", "vn.delete", 0)
	wantRefusal(t, s, CodeInternal, "Image locked", "image.delete", 0)
	id := call(t, s, "vm.allocate", small+"DISK=[IMAGE_ID=0]").ID
	wantState(t, s, id, stateCloning)
	wantRefusal(t, s, CodeInternal, "Cannot get IP/MAC lease", "vm.allocate", small+"NIC=[NETWORK_ID=0]")
	s.Settle()
	wantState(t, s, id, stateRunning)
}

func TestBadRangeFailsTheNetworkAfterTheCall(t *testing.T) {
	s := start(t, Options{})
	n := info(t, s, "vn", call(t, s, "vn.allocate", "NAME=n\nVN_MAD=bridge\nAR=[TYPE=IP4,IP=10.0.0,SIZE=4]", -1).ID)
	if n.int("STATE") != networkError || !strings.Contains(n.child("TEMPLATE").text("ERROR"), "Wrong or empty IP") {
		t.Fatalf("state %s, error %q", n.text("STATE"), n.child("TEMPLATE").text("ERROR"))
	}
}

func TestBoots(t *testing.T) {
	s := withVM(t, 0)
	want := 1
	for _, each := range []struct {
		actions string
		boots   int
	}{{"poweroff resume", 1}, {"suspend resume", 0}, {"stop resume", 0}, {"undeploy-hard resume", 1}, {"reboot", 1}} {
		for action := range strings.FieldsSeq(each.actions) {
			call(t, s, "vm.action", action, 0)
		}
		wantState(t, s, 0, stateRunning)
		if want += each.boots; s.Boots(0) != want {
			t.Fatalf("after %s: %d boots, want %d", each.actions, s.Boots(0), want)
		}
	}
}

func TestFailedBootLeavesAnErrorAndCanBeRetried(t *testing.T) {
	s := start(t, Options{})
	restore := s.FailDriver(DriverDeploy, "no space")
	call(t, s, "vm.allocate", small)
	wantState(t, s, 0, stateBootFailure)
	if got := info(t, s, "vm", 0).child("USER_TEMPLATE").text("ERROR"); !strings.HasSuffix(got, "DEPLOY: no space") {
		t.Errorf("ERROR is %q", got)
	}
	restore()
	call(t, s, "vm.recover", 0, recoverRetry)
	wantState(t, s, 0, stateRunning)
	call(t, s, "vm.recover", 0, recoverDelete)
	wantState(t, s, 0, stateDone)
}

func TestUpdateconfFailsWhileBootNamesADetachedDisk(t *testing.T) {
	s := withVM(t, 0)
	call(t, s, "vm.detach", 0, 0)
	wantRefusal(t, s, CodeInternal, "DISK_ID 0 not found", "vm.updateconf", 0, "CONTEXT=[A=1]", 1)
}

func TestContextReferences(t *testing.T) {
	s := withVM(t, 0)
	call(t, s, "vn.update", 0, "DNS=10.0.0.2", 1)
	call(t, s, "user.update", 0, `SSH_PUBLIC_KEY="ssh-ed25519 AAAA"`, 1)
	for text, want := range map[string]string{
		`$NIC[IP]`: "10.0.0.1", `$NETWORK[DNS, NETWORK=\"net\"]`: "10.0.0.2", `$USER[SSH_PUBLIC_KEY]`: "ssh-ed25519 AAAA",
		`$NAME.example`: "one-0.example",
	} {
		call(t, s, "vm.updateconf", 0, `CONTEXT=[K="`+text+`"]`, 1)
		if got := info(t, s, "vm", 0).child("TEMPLATE").child("CONTEXT").text("K"); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{"$NAME, x", "$NAME=x", "[ $NAME ]", "echo $NAME\necho b"} {
		wantRefusal(t, s, CodeInternal, "syntax error", "vm.updateconf", 0, `CONTEXT=[K="`+text+`"]`, 1)
	}
}

func TestSchedulerWaitsForASuitableHost(t *testing.T) {
	s := start(t, Options{})
	call(t, s, "vm.allocate", small+`SCHED_REQUIREMENTS="RACK = \"a*\" & !(ID = 1)"`)
	call(t, s, "host.update", 1, "RACK=a1", 1)
	wantState(t, s, 0, statePending)
	call(t, s, "host.update", 0, "RACK=a2", 1)
	if got := info(t, s, "vm", 0).text("DEPLOY_ID"); got != "host0:one-0:dummy" {
		t.Errorf("deployed as %q", got)
	}
}

// TestAnyCallInAnyState makes random calls, with transitions left half done.
// No call may panic, and every listing must stay well-formed.
func TestAnyCallInAnyState(t *testing.T) {
	texts := append(sortedKeys(vmActions), "", "x", "256", "<", "<T><K>]]&gt;</K></T>", `A="\"`, "NIC=[]", "DISK=[]", "OS=x",
		"CONTEXT=[]", "ROLE=[NAME=a]", "NAME=a\nSIZE=2\nROLE=[NAME=a]\nNIC=[NETWORK_ID=0,FLOATING_IP=YES]", "LEASES=[IP=10.0.0.9]",
		"NAME=r\nVROUTER=YES\n"+small, "NAME=t\n"+fullVM, "NIC_ALIAS=[NETWORK_ID=0,PARENT=NIC0]", "AR=[AR_ID=0,TYPE=IP6,SIZE=0]",
		"VM=[VMS=1]", "MEMORY=256", fullVM, anImage, aNet)
	numbers := []int{-2, -1, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3, 100}
	for seed := range uint64(20) {
		random, s := rand.New(rand.NewPCG(seed, 0)), withVM(t, time.Hour)
		methods := sortedKeys(s.cloud.methods)
		for range 2000 {
			method := methods[random.IntN(len(methods))]
			if random.IntN(4) == 0 {
				method = "one.vm.action"
			}
			var args []any
			for _, letter := range strings.ReplaceAll(s.cloud.methods[method].signature, "|", "") {
				args = append(args, map[rune]any{'i': numbers[random.IntN(len(numbers))], 's': texts[random.IntN(len(texts))],
					'b': random.IntN(2) == 0, 'a': []int{1}}[letter])
			}
			_, _ = s.Call(method, args...)
			if len(s.cloud.clock.queue) > 0 && random.IntN(3) == 0 {
				s.cloud.clock.runNext()
			}
		}
		s.Settle()
		for _, method := range methods {
			if strings.Contains(method, "pool.info") && method != "one.vmpool.infoset" {
				if _, err := parseXML(call(t, s, method[len("one."):], -2, -1, -1, -2).Body); err != nil {
					t.Errorf("seed %d, %s: %v", seed, method, err)
				}
			}
		}
	}
}
