package backup

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
)

// holdFile has the time of the backup, from the restore until the release.
const holdFile = "restored"

// Hold keeps a restored node from taking dead letters in and from making effects, across restarts.
type Hold struct {
	dir      datadir.Dir
	takenAt  time.Time
	mu       sync.Mutex
	released chan struct{}
}

// HoldOn returns a folder's hold, which is released already unless the folder has been restored.
func HoldOn(dir datadir.Dir) (*Hold, error) {
	h := &Hold{dir: dir, released: make(chan struct{})}
	if !dir.Has(holdFile) {
		close(h.released)
		return h, nil
	}
	if !dir.Has(datadir.Store) {
		return nil, fmt.Errorf("a restore into %s was cut short; remove the folder, and restore again", dir)
	}
	text, err := dir.ReadLine(holdFile)
	if err != nil {
		return nil, err
	}
	return h, h.takenAt.UnmarshalText([]byte(text))
}

// Released is closed once the node may work.
func (h *Hold) Released() <-chan struct{} { return h.released }

// Check refuses while the node is held.
func (h *Hold) Check() error {
	select {
	case <-h.released:
		return nil
	default:
		return lazaret.Refuse(lazaret.ErrUnavailable, "intake and effects are held until an admin runs `lazaret release`, as the node was restored from a backup. %s",
			lazaret.UnknownSince(h.takenAt))
	}
}

// Release ends the hold, once prepare has succeeded.
func (h *Hold) Release(prepare func(takenAt time.Time) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.Check() == nil {
		return lazaret.Refuse(lazaret.ErrConflict, "this node is not held: it was not restored, or has been released already")
	}
	if err := prepare(h.takenAt); err != nil {
		return err
	}
	if err := os.Remove(h.dir.Path(holdFile)); err != nil {
		return err
	}
	close(h.released)
	return nil
}
