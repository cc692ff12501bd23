package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
)

// listenFlags say where the API listens, and what keeps it private on the way.
type listenFlags struct {
	address, certFile, keyFile string
	behindProxy                bool
}

func (f *listenFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", defaultListen, "the address of the console and the HTTP API")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's private key")
	flags.BoolVar(&f.behindProxy, "behind-proxy", false, "allow --listen beyond loopback without TLS, as a proxy in front adds it")
}

// security returns the TLS settings, or nil where the flags allow the clear.
func (f *listenFlags) security() (*tls.Config, error) {
	wanted, err := net.ResolveTCPAddr("tcp", f.address)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--listen: %w", err)
	case (f.certFile == "") != (f.keyFile == ""):
		return nil, errors.New("--tls-cert and --tls-key go together")
	case f.certFile == "" && !wanted.IP.IsLoopback() && !f.behindProxy:
		return nil, fmt.Errorf("--listen %s would send tokens and messages over the network in the clear; "+
			"add --tls-cert and --tls-key, or put a proxy with TLS in front, and add --behind-proxy", f.address)
	case f.certFile == "":
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// local reports whether no load balancer can be in front.
func (f *listenFlags) local() bool {
	wanted, err := net.ResolveTCPAddr("tcp", f.address)
	return err == nil && wanted.IP.IsLoopback() && !f.behindProxy
}

// open returns the listener, and its URL for commands on this machine.
func (f *listenFlags) open(security *tls.Config) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	local := listener.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		local = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: local.Port}
	}
	if security == nil {
		return listener, "http://" + local.String(), nil
	}
	return tls.NewListener(listener, security), "https://" + local.String(), nil
}
