package embedded

import (
	"errors"
	"fmt"
	"net"
)

const anyLoopbackPort = "127.0.0.1:0"

type addresses struct{ frontend, history, matching *net.TCPAddr }

// reserve finds the ports. The server would end the process over one that it cannot bind.
func reserve(frontend string) (a addresses, _ error) {
	if wanted, err := net.ResolveTCPAddr("tcp", frontend); err != nil || !wanted.IP.IsLoopback() {
		return a, fmt.Errorf("it listens on loopback only, and %q is not such an address; use one like 127.0.0.1:7233", frontend)
	}
	for i, into := range []**net.TCPAddr{&a.frontend, &a.history, &a.matching} {
		listener, err := net.Listen("tcp", []string{frontend, anyLoopbackPort, anyLoopbackPort}[i])
		if err != nil {
			return a, fmt.Errorf("%w; choose another address with --temporal-listen", err)
		}
		defer listener.Close()
		if err := linger(listener); err != nil {
			return a, err
		}
		*into = listener.Addr().(*net.TCPAddr)
	}
	return a, nil
}

// linger leaves a closed connection on the port. For a minute, the system then gives the port to
// nobody who asks for any, and still to the server, which asks for that one.
func linger(listener net.Listener) error {
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	far, err := listener.Accept()
	if err == nil {
		err = far.Close() // The side that closes first is the one that lingers.
	}
	return errors.Join(err, near.Close())
}
