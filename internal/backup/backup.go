// Package backup copies the data folder of a running node, restores such a copy, and holds the
// restored node until an admin releases it.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/datadir"
)

// manifestFile is written last, so that a backup that was cut short has none.
const manifestFile = "backup.json"

// The store comes last: a folder that has one is whole.
var (
	keys      = []string{datadir.MasterKey, datadir.AdminToken}
	databases = []string{datadir.Temporal, datadir.Visibility, datadir.Store}
)

// Manifest describes a backup.
type Manifest struct {
	TakenAt time.Time `json:"taken_at"`
	Files   []File    `json:"files"`
}

// File is one file of a backup.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// Has reports whether the backup holds that file.
func (m Manifest) Has(name string) bool {
	return slices.ContainsFunc(m.Files, func(f File) bool { return f.Name == name })
}

// Take copies a data folder, in use or not, into a folder that is new or empty.
func Take(ctx context.Context, from, to datadir.Dir, withKeys bool) (m Manifest, _ error) {
	if from.Has(datadir.InDatabase) {
		return m, fmt.Errorf("the cases of %s are in PostgreSQL; back that up with its own tools, and keep the master key apart", from)
	}
	if !from.Has(datadir.Store) {
		return m, fmt.Errorf("%s is not a data folder; name the server's with --data", from)
	}
	if err := makeEmpty(to); err != nil {
		return m, err
	}
	present := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !from.Has(name) })
	}
	if m.TakenAt = time.Now().UTC(); withKeys {
		for _, name := range present(keys) {
			digest, err := copyFile(from, to, name)
			if err != nil {
				return m, err
			}
			m.Files = append(m.Files, File{name, digest})
		}
	}
	names := present(databases)
	if err := snapshot(ctx, from, to, names); err != nil {
		return m, fmt.Errorf("copy the databases of %s: %w", from, err)
	}
	for _, name := range names {
		digest, err := readInto(io.Discard, to.Path(name))
		if err != nil {
			return m, err
		}
		m.Files = append(m.Files, File{name, digest})
	}
	text, err := json.Marshal(m)
	if err != nil {
		return m, err
	}
	return m, to.WriteLine(manifestFile, string(text))
}

// Restore makes a data folder of a backup, in a folder that is new or empty. The node then starts held.
func Restore(from, to datadir.Dir) (Manifest, error) {
	m, err := check(from)
	if err != nil {
		return m, err
	}
	if err := makeEmpty(to); err != nil {
		return m, err
	}
	if err := to.WriteLine(holdFile, m.TakenAt.Format(time.RFC3339Nano)); err != nil {
		return m, err
	}
	for _, name := range slices.Concat(keys, databases) {
		if m.Has(name) {
			if _, err := copyFile(from, to, name); err != nil {
				return m, err
			}
		}
	}
	return m, nil
}

func check(backup datadir.Dir) (m Manifest, _ error) {
	text, err := backup.ReadLine(manifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s has no %s: it is not a backup, or was cut short", backup, manifestFile)
	} else if err != nil {
		return m, err
	}
	if json.Unmarshal([]byte(text), &m) != nil || !m.Has(datadir.Store) {
		return m, fmt.Errorf("%s is damaged", backup.Path(manifestFile))
	}
	for _, file := range m.Files {
		if !slices.Contains(slices.Concat(keys, databases), file.Name) {
			return m, fmt.Errorf("this Lazaret does not know the backup's file %q; restore it with the release that took it", file.Name)
		}
		if digest, err := readInto(io.Discard, backup.Path(file.Name)); err != nil {
			return m, err
		} else if digest != file.SHA256 {
			return m, fmt.Errorf("%s has changed since the backup was taken; nothing was restored", backup.Path(file.Name))
		}
	}
	return m, nil
}

func makeEmpty(dir datadir.Dir) error {
	if entries, _ := os.ReadDir(string(dir)); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and nothing in it is ever replaced; name a new folder", dir)
	}
	return os.MkdirAll(string(dir), 0o700)
}

func copyFile(from, to datadir.Dir, name string) (digest string, _ error) {
	draft, err := os.CreateTemp(string(to), name+".*")
	if err != nil {
		return "", err
	}
	digest, err = readInto(draft, from.Path(name))
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", errors.Join(err, os.Remove(draft.Name()))
	}
	return digest, to.Install(draft.Name(), name)
}

func readInto(to io.Writer, path string) (digest string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, hash), file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
