// Package binary runs the built lazaret command as its users do: a server in a process of its own,
// which can be killed, and commands against it.
package binary

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// Build compiles a command of this module, such as "cmd/lazaret", into dir, and returns its path.
func Build(command, dir string) (string, error) {
	path := filepath.Join(dir, filepath.Base(command))
	if out, err := exec.Command("go", "build", "-o", path, "github.com/lazaret-dlq/lazaret/"+command).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", command, err, out)
	}
	return path, nil
}

// Server is `lazaret serve` in a folder of its own, on free ports.
type Server struct {
	// Dir is the working folder of the server and of every command.
	Dir string
	URL string
	// Env and Flags apply from the next Start.
	Env, Flags []string

	tb      testing.TB
	program string
	process *exec.Cmd
	exited  chan struct{}
}

// New prepares a server with those settings, or with no file for none. It is killed when the test ends.
func New(tb testing.TB, program, settings string) *Server {
	tb.Helper()
	s := &Server{Dir: tb.TempDir(), tb: tb, program: program}
	// No command may see this machine's own servers, settings or cloud credentials.
	s.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
	}
	if settings != "" {
		s.Write("lazaret.yaml", settings)
	}
	tb.Cleanup(func() {
		if s.Kill(); tb.Failed() {
			log := s.Log()
			tb.Logf("the end of the server's log:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return s
}

// Data returns the server's data folder.
func (s *Server) Data() datadir.Dir { return datadir.Dir(filepath.Join(s.Dir, datadir.Default)) }

// Write puts a file in the working folder, and returns its name.
func (s *Server) Write(name, content string) string {
	s.tb.Helper()
	require.NoError(s.tb, os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600))
	return name
}

// Log returns all that the server has printed, over all its starts.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "server.log"))
	return string(text)
}

// PID returns the id of the server's process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Start runs the server, and waits until it is ready.
func (s *Server) Start() *Server {
	s.tb.Helper()
	log, err := os.OpenFile(filepath.Join(s.Dir, "server.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(s.tb, err)
	defer log.Close()
	_ = os.Remove(s.Data().Path(datadir.ServerURL))
	process := s.command(nil, append([]string{"serve", "--listen", "127.0.0.1:0", "--temporal-listen", "127.0.0.1:0"}, s.Flags...))
	process.Stdout, process.Stderr = log, log
	require.NoError(s.tb, process.Start())
	exited := make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.AwaitReady()
	return s
}

// AwaitReady waits until the server says that it is, and fails if it has exited.
func (s *Server) AwaitReady() {
	s.tb.Helper()
	wait.Equal(s.tb, http.StatusOK, func() int {
		select {
		case <-s.exited:
			s.tb.Fatal("the server has exited")
		default:
		}
		s.URL, _ = s.Data().ReadLine(datadir.ServerURL)
		response, err := http.Get(s.URL + "/readyz")
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	})
}

// Kill is kill -9.
func (s *Server) Kill() { s.signal(syscall.SIGKILL) }

// Stop asks the server to end, and checks that it does so cleanly.
func (s *Server) Stop() {
	s.tb.Helper()
	s.signal(syscall.SIGTERM)
	s.AwaitExit()
}

// AwaitExit waits until the server has ended, and checks that it did so cleanly.
func (s *Server) AwaitExit() {
	s.tb.Helper()
	<-s.exited
	require.Zero(s.tb, s.process.ProcessState.ExitCode())
}

func (s *Server) signal(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal)
		<-s.exited
	}
}

// TemporalAddress returns the address that the server last printed for its embedded Temporal.
func (s *Server) TemporalAddress() string {
	log := s.Log()
	const label = "embedded, at "
	return strings.Fields(log[strings.LastIndex(log, label)+len(label):])[0]
}

func (s *Server) command(env, args []string) *exec.Cmd {
	command := exec.Command(s.program, args...)
	command.Dir, command.Env = s.Dir, slices.Concat(s.Env, env)
	return command
}

// API returns a client with the admin token, for the server as it now runs.
func (s *Server) API() *client.Client {
	s.tb.Helper()
	token, err := s.Data().ReadLine(datadir.AdminToken)
	require.NoError(s.tb, err)
	return client.New(s.URL, token)
}
