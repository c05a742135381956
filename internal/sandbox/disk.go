package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

const (
	stateFileName = "sandbox.json"
	lockRetry     = time.Millisecond
	// headBytes is long enough to include the revision at the start of every state file.
	headBytes = 96
)

// disk is the state file and the locks that let processes share it.
type disk struct {
	path string
	lock *flock.Flock
	// queue is a second lock, which a process holds while it waits for lock. A process that has just released lock must
	// take queue before it can take lock again, so a busy process cannot starve the others.
	queue *flock.Flock

	lease lease
	// seen identifies the version of the file that was last loaded or saved. It is valid only while loaded is true.
	seen   fileStamp
	loaded bool
	// world is the world section of that file.
	world []byte
}

// fileStamp identifies one version of the state file, and is zero for a missing file. It includes the file's first bytes
// because two saves in quick succession can have the same modification time.
type fileStamp struct {
	size, modified int64
	head           string
}

func openDisk(dir string) (*disk, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's state folder: %w", err)
	}
	return &disk{
		path:  filepath.Join(dir, stateFileName),
		lock:  flock.New(filepath.Join(dir, "sandbox.lock")),
		queue: flock.New(filepath.Join(dir, "sandbox.queue.lock")),
	}, nil
}

func (d *disk) takeLock(ctx context.Context) error {
	// The folder may have been deleted under a long-lived server.
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	if _, err := d.queue.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	_, err := d.lock.TryLockContext(ctx, lockRetry)
	if queueErr := d.queue.Unlock(); queueErr != nil {
		return errors.Join(queueErr, d.lock.Unlock())
	}
	return err
}

func (d *disk) stamp() (fileStamp, error) {
	f, err := os.Open(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return fileStamp{}, nil
	}
	if err != nil {
		return fileStamp{}, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return fileStamp{}, err
	}
	head, err := io.ReadAll(io.LimitReader(f, headBytes))
	return fileStamp{size: info.Size(), modified: info.ModTime().UnixNano(), head: string(head)}, err
}

// read returns the file's content, or nil if there is no file.
func (d *disk) read() ([]byte, error) {
	d.sweep()
	data, err := os.ReadFile(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// write replaces the file atomically. A new file has mode 0600.
func (d *disk) write(data []byte) (err error) {
	if err := atomic.WriteFile(d.path, bytes.NewReader(data)); err != nil {
		return err
	}
	d.seen, err = d.stamp()
	return err
}

func (d *disk) remove() error {
	d.sweep()
	if err := os.Remove(d.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("resetting the sandbox: %w", err)
	}
	d.seen, d.loaded, d.lease.verified = fileStamp{}, true, true
	return nil
}

// sweep deletes the temporary files left by processes that were killed during a write. These files do no harm, so sweep ignores errors.
func (d *disk) sweep() {
	dir := filepath.Dir(d.path)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		suffix, ok := strings.CutPrefix(e.Name(), stateFileName)
		if ok && suffix != "" && strings.Trim(suffix, "0123456789") == "" {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}
