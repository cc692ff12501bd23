package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// fault begins some trouble, and returns what ends it.
type fault struct {
	name  string
	lasts time.Duration
	begin func() (end func())
}

func (h *harness) kill() fault {
	return fault{"kill -9", 0, func() func() {
		h.Kill()
		return func() { h.Start() }
	}}
}

// troubles are the faults that the server must get over without a restart.
func (h *harness) troubles() []fault {
	const moment = 700 * time.Millisecond
	cutBroker := func() func() {
		h.brokerCable.Pull()
		return h.brokerCable.Plug
	}
	all := []fault{{"a full disk", moment, h.fillDisk}, {"a dropped connection", 0, cutBroker}, {"the broker away", moment, cutBroker}}
	if h.temporalCable != nil {
		all = append(all, fault{"Temporal away", *outage, func() func() {
			h.temporalCable.Pull()
			return h.temporalCable.Plug
		}})
	}
	return all
}

func (h *harness) verifierTroubles() []fault {
	answer := func(name string, with http.HandlerFunc) fault {
		return fault{"a verifier that " + name, 300 * time.Millisecond, func() func() {
			h.witness.behave(with)
			return func() { h.witness.behave(nil) }
		}}
	}
	return []fault{
		answer("hangs", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
		answer("errs", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"verdict": "confirmed"}`, http.StatusInternalServerError)
		}),
		answer("talks nonsense", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"verdict": "fine"}`) }),
	}
}

// fillDisk fills the small file system that the flag names. With none, it forbids the server's
// process to write to any file, which needs no privilege.
func (h *harness) fillDisk() (free func()) {
	if *smallDisk == "" {
		var usual unix.Rlimit
		require.NoError(h.t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, nil, &usual))
		require.NoError(h.t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
		return func() { require.NoError(h.t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &usual, nil)) }
	}
	ballast, err := os.Create(filepath.Join(*smallDisk, "ballast"))
	require.NoError(h.t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	require.ErrorIs(h.t, err, unix.ENOSPC)
	require.NoError(h.t, ballast.Close())
	return func() { require.NoError(h.t, os.Remove(ballast.Name())) }
}

func (h *harness) moveDataToSmallDisk() {
	var disk unix.Statfs_t
	require.NoError(h.t, unix.Statfs(*smallDisk, &disk))
	require.LessOrEqual(h.t, disk.Blocks*uint64(disk.Bsize), uint64(2<<30), "-faults.disk is filled up, so it must be a file system of its own, of 2 GiB at most")
	data := filepath.Join(*smallDisk, "data")
	require.NoError(h.t, os.Mkdir(data, 0o700))
	require.NoError(h.t, os.Symlink(data, string(h.Data())))
}
