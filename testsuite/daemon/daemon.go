//go:build services

// Package daemon runs a test's server program, so that it can be stopped and come back on its ports.
package daemon

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// Port reserves a loopback port until the test ends. It lies below those that the system hands
// out, so that no connection takes it while its server is down.
func Port(tb testing.TB) int {
	tb.Helper()
	for range 1000 {
		port := 10000 + rand.IntN(15000)
		address := "127.0.0.1:" + strconv.Itoa(port)
		// The UDP port of the same number is the reservation that other tests see.
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = reservation.Close() })
		if probe, err := net.Listen("tcp", address); err == nil && probe.Close() == nil {
			return port
		}
	}
	tb.Fatal("no free port")
	return 0
}

// Daemon is one program over all its starts. Its methods belong to the test's own goroutine.
type Daemon struct {
	tb      testing.TB
	name    string
	command func() *exec.Cmd
	ready   func() bool
	log     string
	process *os.Process
	exited  chan struct{}
}

// New prepares a program, which the signal last ends when the test does.
func New(tb testing.TB, name string, command func() *exec.Cmd, ready func() bool, last syscall.Signal) *Daemon {
	d := &Daemon{tb: tb, name: name, command: command, ready: ready, log: filepath.Join(tb.TempDir(), "log")}
	tb.Cleanup(func() {
		if d.End(last); tb.Failed() {
			log := d.Log()
			tb.Logf("the end of %s's log:\n%s", name, log[max(0, len(log)-3000):])
		}
	})
	return d
}

// Start runs the program unless it is running, and waits until it is ready.
func (d *Daemon) Start() {
	d.tb.Helper()
	if d.process != nil {
		return
	}
	log, err := os.OpenFile(d.log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(d.tb, err)
	defer log.Close()
	command, exited := d.command(), make(chan struct{})
	command.Stdout, command.Stderr = log, log
	require.NoError(d.tb, command.Start())
	d.process, d.exited = command.Process, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	wait.Equal(d.tb, true, func() bool {
		select {
		case <-exited:
			d.tb.Fatalf("%s has exited", d.name)
		default:
		}
		return d.ready()
	})
}

// End sends the signal if the program is running, and waits until it has exited.
func (d *Daemon) End(signal syscall.Signal) {
	if d.process != nil {
		_ = d.process.Signal(signal)
		<-d.exited
		d.process = nil
	}
}

// Log returns all that the program has printed.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.log)
	return string(text)
}
