package onesim

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"strings"
)

// The cipher only has to look like the daemon's: the same text always gives
// the same value, and a value that is written back is recognised.
var secretCipher, _ = aes.NewCipher([]byte("simulated-cloud!"))

const secretMark = "one:"

func encrypt(text string) string {
	plain := []byte(secretMark + decrypt(text))
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	plain = append(plain, bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(secretCipher, make([]byte, aes.BlockSize)).CryptBlocks(plain, plain)
	return base64.StdEncoding.EncodeToString(plain)
}

// decrypt returns anything but an encrypted value as it is.
func decrypt(text string) string {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return text
	}
	cipher.NewCBCDecrypter(secretCipher, make([]byte, aes.BlockSize)).CryptBlocks(data, data)
	length := len(data) - int(data[len(data)-1])
	if length < len(secretMark) || !bytes.HasPrefix(data, []byte(secretMark)) {
		return text
	}
	return string(data[len(secretMark):length])
}

// convertSecrets rewrites the non-empty values at paths such as CONTEXT/PASSWORD.
func (t template) convertSecrets(paths []string, convert func(string) string) {
	for _, path := range paths {
		name, key, nested := strings.Cut(path, "/")
		for i, a := range t[name] {
			if nested && a.fields[key] != "" {
				a.fields[key] = convert(a.fields[key])
			} else if !nested && a.text != "" {
				t[name][i].text = convert(a.text)
			}
		}
	}
}
