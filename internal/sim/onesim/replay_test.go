package onesim

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// exchange is one line of a recording of the real daemon.
type exchange struct {
	Note, Method, As string
	WrongPassword    bool `json:"wrong_password"`
	Params, Result   []any
	// Flow is the method and the path of a request to OneFlow.
	Flow, Reply string
	Body        json.RawMessage
	Status      int
	Fault       *struct {
		Code   int
		String string
	}
}

// masks hide what differs from one run of the real daemon to the next.
var masks = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`<(\w*TIME)>[1-9]\d{9}<`), "<$1>time<"},
	{regexp.MustCompile(`\] [1-9]\d{9}$`), "] time"},
	{regexp.MustCompile(`\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}`), "date"},
	{regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}`), "uuid"},
	{regexp.MustCompile(`<(REQ_ID|REQUEST_ID)>\d+<`), "<$1>request<"},
	{regexp.MustCompile(`<PLAN_ID>-1</PLAN_ID><ACTION_ID>\d+`), "<PLAN_ID>-1</PLAN_ID><ACTION_ID>position in the scheduler's batch"},
	{regexp.MustCompile(`at line \d+`), "at line n"},
	{regexp.MustCompile(`\[[\w+/]{22}==\]|\[[\w+/]{43}=\]`), "[encrypted]"},
	{regexp.MustCompile(`<PASSWD><!\[CDATA\[[0-9a-f]{8}\]`), "<PASSWD><![CDATA[random]"},
	{regexp.MustCompile(`(<TOKEN_PASSWORD><!\[CDATA\[|<NAME>(?:one|server)admin</NAME><PASSWORD><!\[CDATA\[)\w+`), "${1}MASKED"},
	{regexp.MustCompile(`<ENDPOINT>.*?</ENDPOINT>`), "endpoint"},
	{regexp.MustCompile(`(</TEMPLATE>)(<MONITORING/>|<MONITORING>.*?</MONITORING>)(</HOST>)`), "$1$3"},
	{regexp.MustCompile(`<PCI_DEVICES>.*?</NUMA_NODES>`), "hardware"},
}

var (
	generatedMAC = regexp.MustCompile(`02:00(:[0-9a-f]{2}){4}`)
	derivedIP6   = regexp.MustCompile(`::[0-9a-f]{0,2}ff:fe[0-9a-f]{2}:[0-9a-f]{1,4}`)
	// The scenarios' own MACs, and those made from addresses in 10.0.0.0/16.
	chosenMAC = regexp.MustCompile(`^02:00:(0a:00|00:00|aa:bb)`)
)

func mask(text string) string {
	for _, m := range masks {
		text = m.pattern.ReplaceAllString(text, m.replacement)
	}
	text = derivedIP6.ReplaceAllString(text, "::random")
	return generatedMAC.ReplaceAllStringFunc(text, func(mac string) string {
		if chosenMAC.MatchString(mac) {
			return mac
		}
		return "random"
	})
}

func readRecording(t *testing.T, path string) (exchanges []exchange) {
	t.Helper()
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var e exchange
		if err := decoder.Decode(&e); err != nil {
			t.Fatal(err)
		}
		exchanges = append(exchanges, e)
	}
	return exchanges
}

func encodeValue(value any) string {
	switch value := value.(type) {
	case bool:
		return fmt.Sprintf("<value><boolean>%d</boolean></value>", bit(value))
	case string:
		return "<value><string>" + escapeText(value) + "</string></value>"
	case []any:
		items := ""
		for _, item := range value {
			items += encodeValue(item)
		}
		return "<value><array><data>" + items + "</data></array></value>"
	}
	return fmt.Sprintf("<value><int>%v</int></value>", value)
}

// post makes a call over HTTP and returns the members of the result or fault as text.
func post(t *testing.T, s *Server, session, method string, params ...any) []string {
	t.Helper()
	body := "<?xml version='1.0'?><methodCall><methodName>" + method + "</methodName><params>"
	for _, param := range append([]any{session}, params...) {
		body += "<param>" + encodeValue(param) + "</param>"
	}
	return postRaw(t, s, body+"</params></methodCall>")
}

func postRaw(t *testing.T, s *Server, body string) (members []string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.Login().Endpoint, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	root, err := parseXML(string(text))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	for _, member := range root.child("fault").child("value").child("struct").children {
		members = append(members, member.child("value").children[0].content())
	}
	for _, value := range root.child("params").child("param").child("value").child("array").child("data").children {
		members = append(members, value.children[0].content())
	}
	return members
}

func (e exchange) expected() (members []string) {
	if e.Fault != nil {
		return []string{strconv.Itoa(e.Fault.Code), e.Fault.String}
	}
	for _, value := range e.Result {
		if ok, isBool := value.(bool); isBool {
			value = bit(ok)
		}
		members = append(members, fmt.Sprint(value))
	}
	return members
}

func (e exchange) session(login Login) string {
	switch {
	case e.WrongPassword:
		return login.Username + ":wrong"
	case e.As != "":
		return e.As + ":not-a-secret"
	}
	return login.Username + ":" + login.Password
}

// brokenDriver repeats what was done to the real driver where a note says so.
func (e exchange) brokenDriver() (action DriverAction, message string) {
	if strings.HasSuffix(e.Note, "told to fail the boot") {
		return DriverDeploy, "host0:one-1:dummy"
	}
	if !strings.HasSuffix(e.Note, "told to fail this action") {
		return "", ""
	}
	return map[string]DriverAction{
		"one.vm.attach": DriverAttachDisk, "one.vm.attachnic": DriverAttachNIC, "one.vm.diskresize": DriverResizeDisk,
		"one.vm.resize": DriverResize, "one.vm.updateconf": DriverUpdateConf, "one.vm.migrate": DriverMigrate,
		"one.vm.action": DriverShutdown,
	}[e.Method], ""
}

func firstDifference(got, want string) string {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	around := func(text string) string { return text[max(0, at-100):min(len(text), at+160)] }
	return fmt.Sprintf("\n got: %q\nwant: %q", around(got), around(want))
}

func TestRecordingsReplay(t *testing.T) {
	paths, err := filepath.Glob("testdata/recordings/*.jsonl.gz")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no recordings: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A name ends in @VERSION unless the recording is of the latest release.
			_, version, _ := strings.Cut(name, "@")
			s := start(t, Options{StepTime: time.Hour, Version: version})
			restore := func() {}
			for i, e := range readRecording(t, path) {
				if !strings.HasPrefix(e.Note, "at once; may or may not be monitored") {
					s.Settle()
				}
				restore()
				restore = s.FailDriver(e.brokenDriver())
				var got, want []string
				if e.Flow != "" {
					got, want = e.replayFlow(t, s)
				} else {
					got, want = post(t, s, e.session(s.Login()), e.Method, e.Params...), e.expected()
				}
				for _, members := range [][]string{got, want} {
					members[1] = mask(maskDocuments(members[1]))
				}
				if got, want := strings.Join(got, " | "), strings.Join(want, " | "); got != want {
					t.Errorf("line %d, %s:%s", i+1, e.Method+e.Flow, firstDifference(got, want))
				}
			}
		})
	}
}

func start(t testing.TB, options Options) *Server {
	t.Helper()
	s, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}
