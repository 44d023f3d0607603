package provider

import (
	"fmt"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func connect(t *testing.T, block string) connection {
	t.Helper()
	conn, _, problems := eitherConnection(plantest.Decode(t, New().Config, block))
	if problems.Failed() {
		t.Fatal(problems.Err())
	}
	return conn
}

func TestCredentialsAreReadAsEditorsSaveThem(t *testing.T) {
	for _, form := range []string{"\ufeff%s", "%s\n", "\ufeff%s\r\n", "\n%s \t\r\n\r\n"} {
		saved := func(text string) string { return fmt.Sprintf(form, text) }
		set := func(namesAndValues ...string) (block string) {
			for i := 0; i < len(namesAndValues); i += 2 {
				block += fmt.Sprintf("%s = %q\n", namesAndValues[i], saved(namesAndValues[i+1]))
			}
			return block
		}
		t.Setenv("PROXMOX_VE_CSRF_PREVENTION_TOKEN", saved("csrf"))
		bpg := connect(t, set("endpoint", "https://a.invalid", "api_token", "a@pam!b=c", "auth_ticket", "ticket", "username", "a@pam", "password", "p w", "otp", "1")+
			"ssh {\n"+set("username", "u", "password", "s", "private_key", "key", "socks5_password", "x")+"node {\n"+set("name", "n", "address", "h")+"}\n}")
		telmate := connect(t, set("pm_api_url", "https://a.invalid", "pm_api_token_id", "a@pam!b", "pm_api_token_secret", "c", "pm_user", "a@pam", "pm_password", "p w"))
		got := fmt.Sprintf("%s", []string{
			bpg.Endpoint, bpg.Token, bpg.Ticket, bpg.CSRFToken, bpg.Username, bpg.Password, bpg.OTP,
			bpg.SSH.Username, bpg.SSH.Password, bpg.SSH.PrivateKey, bpg.SSH.Socks5Password, bpg.SSH.Addresses["n"],
			telmate.Endpoint, telmate.Token, telmate.Username, telmate.Password,
		})
		if want := "[https://a.invalid a@pam!b=c ticket csrf a@pam p w 1 u s key x h:22 https://a.invalid a@pam!b=c a@pam p w]"; got != want {
			t.Errorf("saved as %q they are %q", form, got)
		}
	}
	if password := connect(t, `password = " typed "`).Password; password != " typed " {
		t.Errorf("a password that was typed is %q", password)
	}
}

func TestAnEmptyArgumentHidesItsVariable(t *testing.T) {
	for _, name := range []string{"PROXMOX_VE_API_TOKEN", "PM_VE_AUTH_TICKET", "PROXMOX_VE_SSH_PRIVATE_KEY", "PM_API_TOKEN_ID", "PM_API_TOKEN_SECRET"} {
		t.Setenv(name, "a@pam!stale")
	}
	for _, block := range []string{
		"endpoint = \"https://a.invalid\"\napi_token = \"\"\nauth_ticket = \"\"\nusername = \"a@pam\"\npassword = \"p\"\n",
		"pm_api_url = \"https://a.invalid\"\npm_api_token_id = \"\"\npm_user = \"a@pam\"\npm_password = \"p\"\n",
	} {
		if conn := connect(t, block+`ssh { private_key = "" }`); conn.Token+conn.Ticket+conn.SSH.PrivateKey != "" || conn.Password != "p" {
			t.Errorf("%s gives %+v", block, conn)
		}
	}
}
