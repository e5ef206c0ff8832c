// Package address gives each launch a port and an alias of its own.
package address

import (
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"strings"
)

const (
	// Loopback is the only address that a server may listen on.
	Loopback = "127.0.0.1"
	// PortMark and AliasMark stay in a case's command line until it is launched.
	PortMark  = "{port}"
	AliasMark = "{alias}"
)

// Address is what tells one launch from every other.
type Address struct{ Port, Alias string }

// New asks the kernel for a port, since one that another build has just
// used may fail to bind, and two servers may share one without an error.
func New() (Address, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(Loopback)})
	if err != nil {
		return Address{}, fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	return Address{strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "llamasweep-" + strings.ToLower(rand.Text()[:12])}, nil
}

// Fill returns words with the port and the alias in the place of their marks.
func (a Address) Fill(words []string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = strings.ReplaceAll(strings.ReplaceAll(word, PortMark, a.Port), AliasMark, a.Alias)
	}
	return filled
}
