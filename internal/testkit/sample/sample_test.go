package sample

import (
	"fmt"
	"testing"

	"fixpoint/internal/testkit/acceptance"
)

func TestOnlyMakeTestTakesASample(t *testing.T) {
	for _, test := range []struct{ sample, login, want string }{
		{"", "", "60 [1 2 3 4 5] [1]"},
		{"1", "", "6 [1 3] [1]"},
		{"1", "root", "60 [1 2 3 4 5] [1]"},
	} {
		t.Setenv(Variable, test.sample)
		t.Setenv(acceptance.LoginVariable, test.login)
		if got := fmt.Sprint(Size(60, 6), Of([]int{1, 2, 3, 4, 5}, 2), Of([]int{1}, 2)); got != test.want {
			t.Errorf("%+v gives %s", test, got)
		}
	}
}
