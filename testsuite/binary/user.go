package binary

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/stretchr/testify/require"
)

// User runs commands with one token. With none, commands find the admin token by themselves.
type User struct {
	Token  string
	server *Server
}

// Admin returns the user who sets nothing.
func (s *Server) Admin() User { return User{server: s} }

// As returns the holder of a token, which may have been made on another node.
func (s *Server) As(token string) User { return User{token, s} }

// NewUser makes a token.
func (s *Server) NewUser(name, role string, flags ...string) User {
	s.tb.Helper()
	return User{strings.TrimSuffix(s.Admin().Run(append([]string{"token", "create", name, "--role", role}, flags...)...), "\n"), s}
}

func (u User) run(args []string) (stdout, stderr string, err error) {
	var env []string
	if u.Token != "" {
		env = []string{"LAZARET_URL=" + u.server.URL, "LAZARET_TOKEN=" + u.Token}
	}
	var out, problems bytes.Buffer
	command := u.server.command(env, args)
	command.Stdout, command.Stderr = &out, &problems
	err = command.Run()
	return out.String(), problems.String(), err
}

// Run returns the output of a command that must succeed.
func (u User) Run(args ...string) string {
	u.server.tb.Helper()
	stdout, stderr, err := u.run(args)
	require.NoError(u.server.tb, err, "lazaret %v: %s%s", args, stdout, stderr)
	return stdout
}

// Fail returns all the output of a command that must fail.
func (u User) Fail(args ...string) string {
	u.server.tb.Helper()
	stdout, stderr, err := u.run(args)
	require.Error(u.server.tb, err, "lazaret %v: %s", args, stdout)
	return stdout + stderr
}

// Try returns all the output of a command that may succeed or fail.
func (u User) Try(args ...string) string {
	stdout, stderr, _ := u.run(args)
	return stdout + stderr
}

// JSON runs a command with --json, and reads an object from each line.
func JSON[T any](u User, args ...string) (items []T) {
	u.server.tb.Helper()
	for line := range strings.Lines(u.Run(append(args, "--json")...)) {
		var item T
		require.NoError(u.server.tb, json.Unmarshal([]byte(line), &item), line)
		items = append(items, item)
	}
	return items
}
