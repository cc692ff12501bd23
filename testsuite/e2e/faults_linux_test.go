package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

// fault begins some trouble, and returns what ends it.
type fault struct {
	name  string
	lasts time.Duration
	begin func() (end func())
}

// How long a fault lasts.
const (
	moment             = 700 * time.Millisecond
	untilTheWorkIsDone = -1
)

func (h *harness) kill() fault {
	return fault{"kill -9", 0, func() func() {
		h.Kill()
		return func() { h.Start() }
	}}
}

func cut(name string, cable *binary.Cable, lasts time.Duration) fault {
	return fault{name, lasts, func() func() {
		cable.Pull()
		return cable.Plug
	}}
}

// troubledBroker has a consumer of the business's, and ways to fail.
type troubledBroker struct {
	queue
	// backlog counts the messages that the broker holds, dead or alive.
	backlog  func() int
	troubles []fault
}

func troubledServiceBus(t *testing.T, b *business) troubledBroker {
	t.Helper()
	namespace, bus := startServiceBus(t)
	require.NoError(t, namespace.CreateQueue("orders", servicebus.QueueOptions{}))
	receiver, err := bus.NewReceiverForQueue("orders", nil)
	require.NoError(t, err)
	consumeServiceBus(t, receiver, b)
	cable := binary.NewCable(t, namespace.Address())
	connection := strings.Replace(namespace.ConnectionString(), namespace.Address(), cable.Address, 1)
	return troubledBroker{
		queue:    queue{settings: fmt.Sprintf("servicebus: {connection_string: %q, queue: orders}", connection), send: sendServiceBus(t, bus, "orders")},
		backlog:  func() int { return namespace.Count("orders") + namespace.DeadLetterCount("orders") },
		troubles: []fault{cut("a dropped connection", cable, 0), cut("the broker away", cable, moment)},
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
