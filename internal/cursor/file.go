package cursor

import (
	"bytes"
	"crypto/rand"
	"errors"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"
)

// FileOverhead is what [Codec.SealFile] adds to a header and its content.
const FileOverhead = chacha20poly1305.NonceSizeX + chacha20poly1305.Overhead

var errFileDamaged = errors.New("the file is damaged, cut short or made with another cursor key")

// SealFile returns
//
//	header | nonce (24) | XChaCha20-Poly1305 of content
//
// with the header as associated data. A header of two bytes or more keeps a file
// from passing for a cursor.
func (c *Codec) SealFile(header, content []byte) []byte {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	_, _ = rand.Read(nonce) // documented never to fail
	return c.ciphers[0].Seal(slices.Concat(header, nonce), nonce, content, header)
}

// OpenFile returns the content of a file that was sealed with this header.
func (c *Codec) OpenFile(header, file []byte) ([]byte, error) {
	sealed, ok := bytes.CutPrefix(file, header)
	if !ok || len(sealed) < FileOverhead {
		return nil, errFileDamaged
	}
	for _, aead := range c.ciphers {
		if content, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], header); err == nil {
			return content, nil
		}
	}
	return nil, errFileDamaged
}
