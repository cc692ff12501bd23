// Package vault encrypts evidence. A master key wraps one keyset, the keyset wraps a key per case,
// and that key seals the case's bodies, headers and texts.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tink-crypto/tink-go/v2/aead"
	"github.com/tink-crypto/tink-go/v2/aead/subtle"
	"github.com/tink-crypto/tink-go/v2/keyset"
	"github.com/tink-crypto/tink-go/v2/tink"
)

const keySize = 32

// ErrWrongKey means that a master key is not the one that wrapped the keyset.
var ErrWrongKey = errors.New("the master key is not the one that this store was encrypted with")

// Key seals and opens. The label ties a ciphertext to its owner, so that it cannot be moved.
type Key struct {
	cipher tink.AEAD
	// inPlace is the same cipher, for a key that is no keyset.
	inPlace cipher.AEAD
}

// IsZero reports whether there is no key.
func (k Key) IsZero() bool { return k.cipher == nil }

// Seal encrypts.
func (k Key) Seal(plain []byte, label string) ([]byte, error) {
	return k.cipher.Encrypt(plain, []byte(label))
}

// AppendSealed is Seal into a buffer of the caller's. It is not for a keyset.
func (k Key) AppendSealed(buffer, plain []byte, label string) []byte {
	return k.inPlace.Seal(buffer, nil, plain, []byte(label))
}

// Open decrypts.
func (k Key) Open(sealed []byte, label string) ([]byte, error) {
	plain, err := k.cipher.Decrypt(sealed, []byte(label))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", label, err)
	}
	return plain, nil
}

// NewSecret returns a random 256-bit secret.
func NewSecret() []byte {
	secret := make([]byte, keySize)
	_, _ = rand.Read(secret) // It never fails.
	return secret
}

// NewMasterKey returns a master key in its text form.
func NewMasterKey() string { return base64.StdEncoding.EncodeToString(NewSecret()) }

// ParseMasterKey reads the text form.
func ParseMasterKey(text string) (Key, error) {
	secret, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(secret) != keySize {
		return Key{}, errors.New("a master key is 32 bytes in base64; make one with: openssl rand -base64 32")
	}
	return keyFrom(secret)
}

func keyFrom(secret []byte) (key Key, _ error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return key, err
	}
	if key.inPlace, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return key, err
	}
	key.cipher, err = subtle.NewAESGCM(secret)
	return key, err
}

// KeyOf derives a key for one purpose from a random secret.
func KeyOf(secret, purpose string) Key {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	key, _ := keyFrom(mac.Sum(nil)) // It has the right size.
	return key
}

// NewKeyset returns a fresh keyset, wrapped by the master key.
func NewKeyset(master Key) ([]byte, error) {
	handle, err := keyset.NewHandle(aead.AES256GCMKeyTemplate())
	if err != nil {
		return nil, err
	}
	return wrap(handle, master)
}

func wrap(handle *keyset.Handle, master Key) ([]byte, error) {
	var wrapped bytes.Buffer
	err := handle.Write(keyset.NewBinaryWriter(&wrapped), master.cipher)
	return wrapped.Bytes(), err
}

// RotateKeyset wraps a keyset with the next master key. The keyset also gets a new key to seal with,
// so that the old master key and an old copy of the keyset open no later case.
func RotateKeyset(current, next Key, wrapped []byte) ([]byte, error) {
	handle, err := keyset.Read(keyset.NewBinaryReader(bytes.NewReader(wrapped)), current.cipher)
	if err != nil {
		return nil, ErrWrongKey
	}
	manager := keyset.NewManagerFromHandle(handle)
	id, err := manager.Add(aead.AES256GCMKeyTemplate())
	if err != nil {
		return nil, err
	}
	if err := manager.SetPrimary(id); err != nil {
		return nil, err
	}
	if handle, err = manager.Handle(); err != nil {
		return nil, err
	}
	return wrap(handle, next)
}

// OpenKeyset unwraps what NewKeyset returned.
func OpenKeyset(master Key, wrapped []byte) (Key, error) {
	handle, err := keyset.Read(keyset.NewBinaryReader(bytes.NewReader(wrapped)), master.cipher)
	if err != nil {
		return Key{}, ErrWrongKey
	}
	keys, err := aead.New(handle)
	return Key{cipher: keys}, err
}

// NewChild returns a fresh key, and that key as k wraps it.
func (k Key) NewChild(label string) (child Key, wrapped []byte, err error) {
	secret := NewSecret()
	if wrapped, err = k.Seal(secret, label); err != nil {
		return Key{}, nil, err
	}
	child, err = keyFrom(secret)
	return child, wrapped, err
}

// OpenChild unwraps what NewChild returned.
func (k Key) OpenChild(wrapped []byte, label string) (Key, error) {
	secret, err := k.Open(wrapped, label)
	if err != nil {
		return Key{}, err
	}
	return keyFrom(secret)
}

// Digester compares values without storing them. It is keyed, so that a short body cannot be
// guessed from its digest.
type Digester []byte

// Digest returns 128 bits that differ whenever the parts or their boundaries do.
func (d Digester) Digest(parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, d)
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write(part)
	}
	return mac.Sum(nil)[:16]
}

// DigestPieces is the Digest of one part, which comes in pieces.
func (d Digester) DigestPieces(pieces iter.Seq[[]byte]) []byte {
	mac, size := hmac.New(sha256.New, d), 0
	for piece := range pieces {
		size += len(piece)
	}
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
	for piece := range pieces {
		mac.Write(piece)
	}
	return mac.Sum(nil)[:16]
}
