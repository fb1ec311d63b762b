package live

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// The names that a recording library looks for in a channel's folder.
const (
	socketName  = "socket"
	pauseName   = "paused"  // exists while capture is off
	refusedName = "refused" // a process has found the socket's backlog full
)

// A channel is the folder through which traced processes reach a session. They send
// records to its Unix socket, and poll its pause file. Only its owner can enter it.
type channel struct {
	folder   string
	listener *net.UnixListener
	pauseMu  sync.Mutex // orders changes of the pause file
}

func openChannel() (*channel, error) {
	folder, err := makeFolder()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(folder, socketName)})
	if err != nil {
		_ = os.RemoveAll(folder)
		return nil, err
	}
	return &channel{folder: folder, listener: listener}, nil
}

// makeFolder makes a private temporary folder. The path of a socket holds at most
// 108 bytes, so the folder goes in /tmp if the path of TMPDIR is too long.
func makeFolder() (string, error) {
	const maxParent = 108 - len("/kernspan-4294967295/"+socketName+"\x00")
	parent, err := filepath.Abs(os.TempDir())
	if err != nil || len(parent) > maxParent {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "kernspan-")
}

func (c *channel) pause() error {
	c.pauseMu.Lock()
	defer c.pauseMu.Unlock()
	return os.WriteFile(filepath.Join(c.folder, pauseName), nil, 0o600)
}

func (c *channel) resume() {
	c.pauseMu.Lock()
	defer c.pauseMu.Unlock()
	_ = os.Remove(filepath.Join(c.folder, pauseName))
}

func (c *channel) hasRefused() bool {
	_, err := os.Lstat(filepath.Join(c.folder, refusedName))
	return err == nil
}

func (c *channel) takeFile(name string) []byte {
	const maxBytes = 4 << 10
	path := filepath.Join(c.folder, name)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil
	}
	content, _ := os.ReadFile(path)
	_ = os.Remove(path)
	return content
}

// accept passes each new connection to serve, until stopAccepting is called. It then
// passes on the connections that are already waiting, and closes the socket.
func (c *channel) accept(serve func(*net.UnixConn)) {
	defer func() { _ = c.listener.Close() }()
	for {
		conn, err := c.listener.AcceptUnix()
		switch {
		case err == nil:
			serve(conn)
		case errors.Is(err, os.ErrDeadlineExceeded):
			for conn := acceptWaiting(c.listener); conn != nil; conn = acceptWaiting(c.listener) {
				serve(conn)
			}
			return
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of file descriptors or memory, which may pass
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (c *channel) stopAccepting() { _ = c.listener.SetDeadline(time.Now()) }

func (c *channel) close() {
	_ = c.listener.Close()
	_ = os.RemoveAll(c.folder)
}
