package riffletest

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// faults decides which requests a relay cuts its connection at.
type faults struct {
	armed       atomic.Bool
	lostCommits atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
	// calm is the number of requests still to pass, so that the work gets on.
	calm int
}

// judge reports whether a request reaches the server, and its answer the client.
// The first fault is always the loss of a commit's answer.
func (f *faults) judge(request []byte) (arrives, answered bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	isCommit, odds := bytes.HasSuffix(bytes.TrimRight(bytes.ToLower(request), "\x00"), []byte("commit")), 40
	if isCommit {
		odds = 2
	}
	first := f.lostCommits.Load() == 0
	if f.calm--; !f.armed.Load() || f.calm > 0 || first && !isCommit || !first && f.random.IntN(odds) > 0 {
		return true, true
	}
	f.calm = 30 + f.random.IntN(60)
	if arrives = first || f.random.IntN(2) == 0; arrives && isCommit {
		f.lostCommits.Add(1)
	}
	return arrives, false
}

var serverInAddress = regexp.MustCompile(`(?:@|tcp\()([\w.-]+:\d+)`)

// relayed returns a pool that reaches the fixture's database through a relay.
func (f *IndexFixture) relayed(faults *faults) Handle {
	server := serverInAddress.FindStringSubmatch(f.address)
	if server == nil {
		f.Skip("the database is not reached by TCP")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, server[1], faults)
		}
	}()
	return f.Connect(strings.Replace(f.address, server[1], listener.Addr().String(), 1)).Handle
}

func relay(client net.Conn, address string, faults *faults) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(client, server) // it ends with either connection
		_, _ = client.Close(), server.Close()
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		arrives, answered := faults.judge(buffer[:n])
		if !answered {
			_ = client.Close()
		}
		if err == nil && arrives {
			_, err = server.Write(buffer[:n])
		}
		if err != nil || !answered {
			// The server still does what it was sent.
			_ = server.(*net.TCPConn).CloseWrite()
			return
		}
	}
}
