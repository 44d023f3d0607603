package provider

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/nodessh"
	"fixpoint/internal/proxmox/storage"
)

func variables(name string) []string { return []string{"PROXMOX_VE_" + name, "PM_VE_" + name} }

var bpgArguments = plugin.Arguments{
	{Name: "endpoint", Type: cty.String, Variables: variables("ENDPOINT"), Doc: "The URL of a node, such as https://pve.example.com:8006."},
	{Name: "endpoints", Type: cty.List(cty.String), Doc: "The URLs of several nodes of one cluster. When one does not answer, the next is used. They come after endpoint."},
	{Name: "insecure", Type: cty.Bool, Variables: variables("INSECURE"), Doc: "Whether to accept any TLS certificate."},
	{Name: "min_tls", Type: cty.String, Variables: variables("MIN_TLS"), Doc: "The oldest TLS version to accept, 1.0 to 1.3. The default is 1.3."},
	{Name: "api_token", Type: cty.String, Variables: variables("API_TOKEN"), Sensitive: true, Doc: "An API token as USER@REALM!NAME=SECRET. It is used before a ticket or a password."},
	{Name: "auth_ticket", Type: cty.String, Variables: variables("AUTH_TICKET"), Sensitive: true, Doc: "A ticket from an earlier login. It is used before a password, and is not renewed."},
	{Name: "csrf_prevention_token", Type: cty.String, Variables: variables("CSRF_PREVENTION_TOKEN"), Sensitive: true, Doc: "The token that came with auth_ticket."},
	{Name: "username", Type: cty.String, Variables: variables("USERNAME"), Doc: "The user, with the realm, such as root@pam."},
	{Name: "password", Type: cty.String, Variables: variables("PASSWORD"), Sensitive: true, Doc: "That user's password."},
	{Name: "otp", Type: cty.String, Variables: variables("OTP"), Deprecated: true, Doc: "That user's one-time password. It is good for one login, and plan and apply each log in."},
	{Name: "random_vm_ids", Type: cty.Bool, Doc: "Whether a guest without vm_id gets a random id rather than the next free one."},
	{Name: "random_vm_id_start", Type: cty.Number, Doc: "The lowest random id. The default is 10000."},
	{Name: "random_vm_id_end", Type: cty.Number, Doc: "The highest random id. The default is 99999."},
	{Name: "tmp_dir", Type: cty.String, Variables: variables("TMPDIR"), Doc: "Where a file is kept on its way to the server."},
}

var sshArguments = plugin.Arguments{
	{Name: "username", Type: cty.String, Variables: variables("SSH_USERNAME"), Doc: "The user on the nodes. The default is the API's user without the realm."},
	{Name: "password", Type: cty.String, Variables: variables("SSH_PASSWORD"), Sensitive: true, Doc: "That user's password. The default is the API's password."},
	{Name: "private_key", Type: cty.String, Variables: variables("SSH_PRIVATE_KEY"), Sensitive: true, Doc: "A private key in PEM form, without a passphrase."},
	{Name: "agent", Type: cty.Bool, Variables: variables("SSH_AGENT"), Doc: "Whether to use the SSH agent."},
	{Name: "agent_socket", Type: cty.String, Variables: append(variables("SSH_AUTH_SOCK"), "SSH_AUTH_SOCK"), Doc: "The agent's socket."},
	{Name: "agent_forwarding", Type: cty.Bool, Variables: variables("SSH_AGENT_FORWARDING"), Doc: "Whether to forward the agent."},
	{Name: "socks5_server", Type: cty.String, Variables: variables("SSH_SOCKS5_SERVER"), Doc: "A SOCKS5 proxy as HOST:PORT."},
	{Name: "socks5_username", Type: cty.String, Variables: variables("SSH_SOCKS5_USERNAME"), Doc: "The user on that proxy."},
	{Name: "socks5_password", Type: cty.String, Variables: variables("SSH_SOCKS5_PASSWORD"), Sensitive: true, Doc: "That user's password."},
	{Name: "node_address_source", Type: cty.String, Doc: "Where the address of a node without a node block comes from: api (the default) or dns."},
}

var sshBlock = plugin.Block{Name: "ssh", Max: 1, Body: &plugin.Schema{
	Doc:        "How to reach the nodes for what the API cannot do. A host key is recorded on first use, and a changed one is refused.",
	Attributes: sshArguments.Attributes(),
	Blocks: []plugin.Block{{Name: "node", Body: &plugin.Schema{Doc: "The address of one node.", Attributes: []plugin.Attribute{
		{Name: "name", Type: cty.String, Required: true, Doc: "The node's name."},
		{Name: "address", Type: cty.String, Required: true, Doc: "Its host name or IP address."},
		{Name: "port", Type: cty.Number, Optional: true, Doc: "Its SSH port. The default is 22."},
	}}}},
}}

func bpgConnection(config cty.Value) (connection, diag.List) {
	given, problems := read(bpgArguments, config)
	conn := connection{Config: api.Config{
		Endpoint: given["endpoint"], Insecure: given.Bool("insecure"), MinTLS: storage.TLSVersions[cmp.Or(given["min_tls"], "1.3")],
		Token: given["api_token"], Ticket: given["auth_ticket"], CSRFToken: given["csrf_prevention_token"],
		Username: given["username"], Password: given["password"], OTP: given["otp"],
	}}
	if endpoints := config.GetAttr("endpoints"); !endpoints.IsNull() {
		for _, endpoint := range endpoints.AsValueSlice() {
			if !endpoint.IsNull() {
				conn.Fallbacks = append(conn.Fallbacks, tidy(endpoint.AsString()))
			}
		}
	}
	if conn.MinTLS == 0 {
		problems.Fail(cty.GetAttrPath("min_tls"), invalidBlock, "min_tls must be 1.0, 1.1, 1.2 or 1.3.")
	}
	if given.Bool("random_vm_ids") {
		ids := cluster.IDRange{First: given.Int("random_vm_id_start", 10000), Last: given.Int("random_vm_id_end", 99999)}
		if conn.RandomIDs = ids; ids.First < 100 || ids.Last < ids.First || ids.Last > 999999999 {
			problems.Fail(cty.GetAttrPath("random_vm_id_start"), invalidBlock,
				"random_vm_id_start and random_vm_id_end must be from 100 to 999999999, and the start not above the end.")
		}
	}
	conn.TempDir = given["tmp_dir"]
	ssh, sshProblems := sshOptions(config.GetAttr("ssh"), conn.Config)
	conn.SSH = ssh
	return conn, append(problems, sshProblems...)
}

func sshOptions(blocks cty.Value, login api.Config) (cluster.SSH, diag.List) {
	block := cty.NullVal(sshBlock.Body.Type())
	addresses := map[string]string{}
	if !blocks.IsNull() && blocks.LengthInt() > 0 {
		block = blocks.Index(cty.Zero)
		for _, node := range block.GetAttr("node").AsValueSlice() {
			given, _ := read(plugin.Arguments{{Name: "name", Type: cty.String}, {Name: "address", Type: cty.String}, {Name: "port", Type: cty.Number}}, node)
			addresses[given["name"]] = net.JoinHostPort(strings.Trim(given["address"], " []"), strconv.Itoa(given.Int("port", 22)))
		}
	}
	given, problems := read(sshArguments, block)
	source := strings.ToLower(cmp.Or(given["node_address_source"], "api"))
	if source != "api" && source != "dns" {
		problems.Fail(cty.GetAttrPath("ssh"), invalidBlock, "ssh.node_address_source must be api or dns.")
	}
	apiUser, _, _ := strings.Cut(login.Username, "@")
	stated := !block.IsNull() || cmp.Or(given["username"], given["password"], given["private_key"]) != "" || given.Bool("agent")
	return cluster.SSH{Addresses: addresses, ByName: source == "dns", Stated: stated, Config: nodessh.Config{
		Username: cmp.Or(given["username"], apiUser), Password: cmp.Or(given["password"], login.Password), PrivateKey: given["private_key"],
		Agent: given.Bool("agent"), AgentSocket: given["agent_socket"], AgentForwarding: given.Bool("agent_forwarding"),
		Socks5Server: given["socks5_server"], Socks5Username: given["socks5_username"], Socks5Password: given["socks5_password"],
	}}, problems
}
