package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTheTableCountsEachTestOnceForItsType(t *testing.T) {
	var stream, out strings.Builder
	for _, e := range []event{
		{Action: "start"},
		{Test: "TestWalk", Action: "attr", Key: "server", Value: "PROXMOX"},
		{Test: "TestWalk", Action: "attr", Key: "type", Value: "proxmox_pool"},
		{Test: "TestWalk/comment", Action: "pass"},
		{Test: "TestWalk/usb", Action: "output", Output: "    walk.go:12: it needs hardware\n"},
		{Test: "TestWalk/usb", Action: "skip"},
		{Test: "TestWalk/name", Action: "output", Output: "    walk.go:20: the plan is update\n"},
		{Test: "TestWalk/name", Action: "fail"},
		{Test: "TestWalk", Action: "fail"},
		{Test: "TestWalk", Action: "run"},
		{Test: "TestWalk", Action: "attr", Key: "server", Value: "PROXMOX"},
		{Test: "TestWalk", Action: "attr", Key: "type", Value: "proxmox_pool"},
		{Test: "TestWalk/name", Action: "run"},
		{Test: "TestWalk/name", Action: "pass"},
		{Test: "TestWalk", Action: "pass"},
		{Test: "TestWithoutAServer", Action: "pass"},
		{Test: "TestOfTheSimulator", Action: "skip"},
		{Action: "fail"},
	} {
		e.Package = "fixpoint/pool"
		if err := json.NewEncoder(&stream).Encode(e); err != nil {
			t.Fatal(err)
		}
	}
	r := newReport("title", &out)
	if err := r.read(strings.NewReader(stream.String())); err != nil {
		t.Fatal(err)
	}
	if total := r.printTable(); total != (counts{passed: 2, failed: 1, skipped: 1}) {
		t.Errorf("the total is %+v", total)
	}
	printed := strings.Join(strings.Fields(out.String()), " ")
	for _, phrase := range []string{"the plan is update", "proxmox_pool 2 1 1", "Skipped, proxmox_pool: it needs hardware TestWalk/usb", "Failed: pool TestWalk/name"} {
		if !strings.Contains(printed, phrase) {
			t.Errorf("there is no %q in:\n%s", phrase, out.String())
		}
	}
}
