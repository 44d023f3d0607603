package pvesim

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
)

const certificateExists = "Custom certificate file exists but force flag is not set."

// customCertificate is a node's pveproxy-ssl.pem and pveproxy-ssl.key.
type customCertificate struct {
	tls.Certificate
	key string
}

// nodeProxy is a node's pveproxy, which reads its certificate only when it starts. Nil stands for the cluster's.
type nodeProxy struct{ custom, served *customCertificate }

func pemOf(label string) string {
	return `-----BEGIN ` + label + `-----\s*([0-9A-Za-z+/]+\s*\n)*[0-9A-Za-z+/]*(=\s*\n=|={0,2})\s*\n-----END ` + label + `-----\s*`
}

func certificateRoutes() []route {
	const at, invalid, leadingText = " /nodes/{node}/certificates", "not a valid PEM-formatted string.", `(?s:.*?)`
	writer := perm("/nodes/{node}", "Sys.Modify")
	return []route{
		{at: "GET" + at + "/info", handle: listCertificates},
		{at: "POST" + at + "/custom", guard: writer, handle: uploadCertificate, params: each("force restart", boolean).with(schema{
			"certificates": shaped(leadingText+"("+pemOf("CERTIFICATE")+")+", invalid).required(), "key": shaped(leadingText+pemOf(".*?"), invalid),
		})},
		{at: "DELETE" + at + "/custom", params: schema{"restart": boolean}, guard: writer, handle: action(removeCertificate)},
		{at: "POST" + at + "/acme/certificate", params: schema{"force": boolean}, guard: writer, handle: orderCertificate},
	}
}

func listCertificates(c *call) any {
	authority, _ := pem.Decode([]byte(c.login.CACertificate))
	entries := []object{describeCertificate("pve-root-ca.pem", authority.Bytes), describeCertificate("pve-ssl.pem", c.certificate.Certificate[0])}
	if custom := c.here().custom; custom != nil {
		entries = append(entries, describeCertificate("pveproxy-ssl.pem", custom.Leaf.Raw))
	}
	return entries
}

// describeCertificate shows only the first certificate of a file.
func describeCertificate(file string, der []byte) object {
	certificate, _ := x509.ParseCertificate(der) // It was parsed when it was stored.
	names := append([]string{}, certificate.DNSNames...)
	for _, address := range certificate.IPAddresses {
		names = append(names, addressInFull(address))
	}
	entry := object{
		"filename": file, "fingerprint": fingerprintOf(tls.Certificate{Certificate: [][]byte{der}}), "san": names,
		"subject": nameInOneLine(certificate.Subject), "issuer": nameInOneLine(certificate.Issuer),
		"notbefore": certificate.NotBefore.Unix(), "notafter": certificate.NotAfter.Unix(),
		"pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
	}
	switch key := certificate.PublicKey.(type) {
	case *rsa.PublicKey:
		entry["public-key-type"], entry["public-key-bits"] = "rsaEncryption", key.N.BitLen()
	case *ecdsa.PublicKey:
		entry["public-key-type"], entry["public-key-bits"] = "id-ecPublicKey", key.Params().BitSize
	case ed25519.PublicKey:
		entry["public-key-type"], entry["public-key-bits"] = "ED25519", 256
	}
	return entry
}

func addressInFull(address net.IP) string {
	if len(address) == net.IPv4len {
		return address.String()
	}
	var groups []string
	for i := 0; i < len(address); i += 2 {
		groups = append(groups, hex.EncodeToString(address[i:i+2]))
	}
	return strings.Join(groups, ":")
}

var nameParts = props{"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.10": "O", "2.5.4.11": "OU"}

func nameInOneLine(name pkix.Name) (line string) {
	for _, part := range name.Names {
		label := part.Type.String()
		if nameParts.has(label) {
			label = nameParts[label]
		}
		line += fmt.Sprint("/", label, "=", part.Value)
	}
	return line
}

func uploadCertificate(c *call) any {
	n, key := c.here(), c.p["key"]
	if key == "" {
		if n.custom == nil {
			dieParam("key", "Attempted to upload custom certificate without (existing) key.")
		}
		key = n.custom.key
	}
	c.setCertificate(n, c.p["certificates"], key, c.p.on("force"))
	if c.p.on("restart") {
		c.restartProxy(n)
	}
	return describeCertificate("pveproxy-ssl.pem", n.custom.Leaf.Raw)
}

func (s *Server) setCertificate(n *node, chain, key string, force bool) {
	if n.custom != nil && !force {
		die(certificateExists)
	}
	if s.noQuorum {
		die("Setting certificate files failed - unable to open file '/etc/pve/nodes/%s/pveproxy-ssl.pem.tmp.1' - Permission denied", n.name)
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		die("Setting certificate files failed - key does not match the certificate (chain) ()")
	}
	n.custom = &customCertificate{pair, key}
}

// removeCertificate does not notice that the files could not be deleted.
func removeCertificate(c *call) {
	if !c.noQuorum {
		c.here().custom = nil
	}
	if c.p.on("restart") {
		c.restartProxy(c.here())
	}
}

// restartProxy lets the old workers answer one more request on each of their connections.
func (s *Server) restartProxy(n *node) {
	if n.served = n.custom; n == s.entryNode() {
		s.proxyRestarts.Add(1)
	}
}

func (s *Server) presentedCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	defer s.enter()()
	if served := s.entryNode().served; served != nil {
		return &served.Certificate, nil
	}
	return &s.certificate, nil
}

func (s *Server) nodeFingerprint(n *node) string {
	if n.custom != nil {
		return fingerprintOf(n.custom.Certificate)
	}
	return s.fingerprint
}

// CertificateChain returns a node's custom certificate file, of which the API shows only the first entry.
func (s *Server) CertificateChain(node string) (chain string) {
	defer s.enter()()
	if n := s.findNode(node); n != nil && n.custom != nil {
		for _, der := range n.custom.Certificate.Certificate {
			chain += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		}
	}
	return chain
}
