package certificates

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/trust"
)

// pemBlocks takes text as people paste it: indented, with CRLF, or with other text around the blocks.
func pemBlocks(text string) (blocks []*pem.Block, intact bool) {
	rest := []byte(strings.Join(model.Lines(strings.ReplaceAll(text, "\ufeff", "")), "\n"))
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return blocks, len(blocks) == strings.Count(text, "-----BEGIN")
		}
		blocks = append(blocks, block)
	}
}

// certificatesPEM is one or more certificates, spelled as the server does.
var certificatesPEM = model.Kind{Takes: "certificates in PEM form", Parse: func(text string) (parsed string, err error) {
	blocks, intact := pemBlocks(text)
	if !intact || blocks == nil && strings.TrimSpace(text) != "" {
		return "", errors.New("must be in PEM form, from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----")
	}
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			return "", errors.New("must hold only certificates. A key belongs in private_key")
		}
		parsed += string(pem.EncodeToMemory(block))
	}
	return parsed, nil
}}

// keyPEM is the same key in any of its forms.
var keyPEM = model.Kind{Takes: "a private key in PEM form", Parse: func(text string) (string, error) {
	blocks, _ := pemBlocks(text)
	for _, block := range blocks {
		switch {
		case strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "":
			return "", errors.New("must not have a passphrase")
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && !strings.HasPrefix(block.Type, "OPENSSH"):
			return string(pem.EncodeToMemory(block)), nil
		}
	}
	return "", errors.New("must be a private key in PEM form")
}}.SameIf(func(want, have string) bool {
	key := publicHalf(want)
	return key != nil && key.Equal(publicHalf(have))
})

type publicKey interface{ Equal(crypto.PublicKey) bool }

// publicHalf returns nil for a kind of key that only the server knows.
func publicHalf(keyText string) publicKey {
	block, _ := pem.Decode([]byte(keyText))
	if block == nil {
		return nil
	}
	var private crypto.Signer
	if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
		private, _ = key.(crypto.Signer)
	} else if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		private = key
	} else if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
		private = key
	}
	if private == nil {
		return nil
	}
	public, _ := private.Public().(publicKey)
	return public
}

// parseChain returns the certificates up to the first that only the server can read.
func parseChain(text string) (chain []*x509.Certificate) {
	blocks, _ := pemBlocks(text)
	for _, block := range blocks {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			break
		}
		chain = append(chain, certificate)
	}
	return chain
}

// fingerprintOf is that of the first certificate in a text, or zero.
func fingerprintOf(text string) trust.Fingerprint {
	if blocks, _ := pemBlocks(text); blocks != nil {
		return sha256.Sum256(blocks[0].Bytes)
	}
	return trust.Fingerprint{}
}
