package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
)

const defaultListen = "127.0.0.1:8470"

// connect takes the address and token from the environment, and what is missing from the local server.
func (a *app) connect() (*client.Client, error) {
	address, token := strings.TrimRight(os.Getenv("LAZARET_URL"), "/"), os.Getenv("LAZARET_TOKEN")
	if address != "" && token != "" {
		return client.New(address, token), nil
	}
	// A folder's admin token only ever goes to the server that holds that folder.
	local := slices.DeleteFunc(a.localServers(), func(s localServer) bool { return address != "" && s.address != address })
	switch {
	case len(local) == 0 && address != "":
		return nil, errors.New("LAZARET_URL is set, so set LAZARET_TOKEN too")
	case len(local) == 0 && token != "" && a.dataDir == "":
		return client.New("http://"+defaultListen, token), nil
	case len(local) == 0 && a.dataDir != "":
		return nil, fmt.Errorf("no server is running on the data folder %s; start one with `lazaret serve --data %[1]s`", a.dataDir)
	case len(local) == 0:
		return nil, errors.New("no server is running here; start one with `lazaret serve`, or set LAZARET_URL and LAZARET_TOKEN")
	case len(local) > 1:
		return nil, fmt.Errorf("several servers are running here, on %s and %s; choose one with --data", local[0].dir, local[1].dir)
	case token != "":
		return client.New(local[0].address, token), nil
	}
	token, err := local[0].dir.ReadLine(datadir.AdminToken)
	if err != nil {
		return nil, fmt.Errorf("set LAZARET_TOKEN, as the admin token cannot be read: %w", err)
	}
	return client.New(local[0].address, token), nil
}

type localServer struct {
	dir     datadir.Dir
	address string
}

func serverOn(dir datadir.Dir) []localServer {
	if address, err := dir.ReadLine(datadir.ServerURL); err == nil && dir.InUse() {
		return []localServer{{dir, address}}
	}
	return nil
}

// localServers returns the server on the named or the default folder, or else all of this user's.
func (a *app) localServers() []localServer {
	servers := serverOn(datadir.Dir(cmp.Or(a.dataDir, datadir.Default)))
	if len(servers) > 0 || a.dataDir != "" {
		return servers
	}
	notices := noticeBoard()
	entries, _ := os.ReadDir(string(notices))
	for _, entry := range entries {
		if dir, err := notices.ReadLine(entry.Name()); err == nil {
			servers = append(servers, serverOn(datadir.Dir(dir))...)
		}
	}
	return servers
}

// noticeBoard is where this user's servers leave the paths of their data folders. It may be empty.
func noticeBoard() datadir.Dir {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return datadir.Dir(filepath.Join(cache, "lazaret", "servers"))
}

// announce lets commands on this machine find the server, until withdraw is called.
func announce(dir datadir.Dir, address string) (withdraw func(), _ error) {
	path, err := filepath.Abs(string(dir))
	if err != nil {
		return nil, err
	}
	if err := dir.WriteLine(datadir.ServerURL, address); err != nil {
		return nil, err
	}
	// The notice is a convenience: a service's user may have no home to leave it in.
	notices, name := noticeBoard(), fmt.Sprintf("%x", sha256.Sum256([]byte(path)))[:16]
	posted := notices != "" && os.MkdirAll(string(notices), 0o700) == nil && notices.WriteLine(name, path) == nil
	return func() {
		_ = os.Remove(dir.Path(datadir.ServerURL))
		if posted {
			_ = os.Remove(notices.Path(name))
		}
	}, nil
}
