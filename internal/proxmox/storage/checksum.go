package storage

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
)

// Checksum is a digest in hexadecimal, with the server's name for its algorithm.
type Checksum struct{ Algorithm, Value string }

// SHA256 is the algorithm that is used where none is named.
const SHA256 = "sha256"

var algorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, SHA256: sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// Check says why a checksum cannot be that of any file.
func (c Checksum) Check() error {
	newHash := algorithms[c.Algorithm]
	if newHash == nil {
		return fmt.Errorf("%q is not a checksum algorithm of Proxmox", c.Algorithm)
	}
	if digest, err := hex.DecodeString(c.Value); err != nil || len(digest) != newHash().Size() {
		return fmt.Errorf("a checksum of type %s has %d hexadecimal digits", c.Algorithm, 2*newHash().Size())
	}
	return nil
}

// Digest reads content to its end and returns its SHA-256 checksum.
func Digest(ctx context.Context, content io.Reader) (Checksum, error) {
	sum, buffer := sha256.New(), make([]byte, 1<<20)
	for ctx.Err() == nil {
		n, err := content.Read(buffer)
		sum.Write(buffer[:n])
		if err == io.EOF {
			return Checksum{SHA256, hex.EncodeToString(sum.Sum(nil))}, nil
		} else if err != nil {
			return Checksum{}, err
		}
	}
	return Checksum{}, context.Cause(ctx)
}
