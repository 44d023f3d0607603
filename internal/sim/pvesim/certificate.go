package pvesim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// clusterCertificate returns a node's certificate and, in PEM form, the cluster's own authority that signed it.
func clusterCertificate() (_ tls.Certificate, authority string, err error) {
	key, errKey := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rootKey, errRootKey := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(errKey, errRootKey); err != nil {
		return tls.Certificate{}, "", err
	}
	from, to := time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Fixpoint simulator's authority"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	node := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Fixpoint Proxmox VE simulator"}, NotBefore: from, NotAfter: to,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	rootDER, errRoot := x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey)
	der, err := x509.CreateCertificate(rand.Reader, node, root, key.Public(), rootKey)
	authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER}))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, authority, errors.Join(errRoot, err)
}

func fingerprintOf(certificate tls.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate.Certificate[0])), " ", ":")
}
