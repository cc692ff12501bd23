package rabbitmq

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// leash runs a program in the shell's place, and sends it SIGTERM when its input closes with no line.
// So the program also ends when the test binary panics or is killed.
const leash = `exec 3<&0; (read -r _ <&3 || kill $$) & exec "$0" </dev/null 3<&-`

// process is a program that cannot outlive this one.
type process struct {
	leash   io.WriteCloser
	logFile string
	exited  chan struct{}
}

func startProcess(ctx context.Context, folder string, environment []string, name string) (*process, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%w: install RabbitMQ, or run the tests with make test-services", err)
	}
	started := &process{logFile: filepath.Join(folder, name+".log"), exited: make(chan struct{})}
	log, err := os.Create(started.logFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	command := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", leash, program) //nolint:gosec // The program is ours to name.
	command.Dir, command.Env, command.Stdout, command.Stderr = folder, environment, log, log
	input, holder, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	command.Stdin, started.leash = input, holder
	if err := command.Start(); err != nil {
		_ = holder.Close()
		return nil, err
	}
	go func() {
		defer close(started.exited)
		_ = command.Wait()
		// The process id is free for another now, and must not be signalled.
		_, _ = io.WriteString(holder, "exited\n")
	}()
	return started, nil
}

func (p *process) stop() {
	if p == nil {
		return
	}
	_ = p.leash.Close()
	<-p.exited
}

func (p *process) output() string {
	logged, _ := os.ReadFile(p.logFile)
	return string(logged)
}
