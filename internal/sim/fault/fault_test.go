package fault

import "testing"

func TestFaultStrikesOnceAtItsRequest(t *testing.T) {
	fault, err := Parse(" Lost-Reply@2:post /nodes ", []Kind{LostReply})
	if err != nil {
		t.Fatal(err)
	}
	var q Queue
	q.Inject(fault)
	for i, call := range []string{"GET /nodes", "POST /nodes/a", "POST /pools", "POST /nodes/b", "POST /nodes/c"} {
		if struck := q.Strike(call) == LostReply; struck != (i == 3) {
			t.Errorf("%s: struck is %t", call, struck)
		}
	}
	for _, text := range []string{"", "reset", "lost-reply@x"} {
		if _, err := Parse(text, []Kind{LostReply}); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
