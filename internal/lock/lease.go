// Package lock lets one run at a time change a fleet, by a lease that is kept in the fleet's own cloud.
//
// The lock is advisory: the cloud does not reject writes from a holder whose lease has expired. So the engine must be safe without it.
package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
)

// Lease says who holds a lock. The zero value means that nobody does. It is stored in the cloud, so its JSON keys must not change.
type Lease struct {
	Token   string    `json:"token"`
	Who     string    `json:"who"`
	Host    string    `json:"host"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires"`
	// Machine identifies the host and PID namespace in which PID is valid. It is "" if that is unknown.
	Machine string `json:"machine"`
	PID     int    `json:"pid"`
}

// Entry is a lock as it was read.
type Entry struct {
	Lease Lease
	// Version is the precondition of a write: the write fails if the lock has changed since. It is "" if the resource does not exist.
	Version string
}

// Store keeps one fleet's lease. Its methods do not retry. A write fails with cloud.Conflict or cloud.NotFound if the lock has changed
// since the given Entry was read.
type Store interface {
	// String names the resource.
	fmt.Stringer
	// Permissions names the cloud permissions that the methods need.
	Permissions() string
	Read(ctx context.Context) (Entry, error)
	// Write takes a lock, or with the same token renews it.
	Write(ctx context.Context, seen Entry, lease Lease) (Entry, error)
	// Free releases the lock. Remove releases it and deletes its resource.
	Free(ctx context.Context, seen Entry) error
	Remove(ctx context.Context, seen Entry) error
}

// mostText limits each text field in bytes, so that a lease fits what either cloud can store.
const mostText = 64

// Own returns a lease for this process, with no times yet.
func Own(command string) Lease {
	host, _ := os.Hostname() // a lease works without a host name
	machine := thisMachine(host)
	who := cmp.Or(os.Getenv("GITHUB_ACTOR"), os.Getenv("GITLAB_USER_LOGIN"), os.Getenv("USER"))
	if current, err := user.Current(); err == nil {
		who = cmp.Or(who, current.Username)
	}
	if job := cmp.Or(os.Getenv("GITHUB_RUN_ID"), os.Getenv("CI_PIPELINE_ID")); job != "" {
		host += " in pipeline " + job
	}
	clip := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), mostText)], "") }
	return Lease{Token: uuid.NewString(), Who: clip(cmp.Or(who, "someone")), Host: clip(host), Command: clip(command), Machine: machine, PID: os.Getpid()}
}

// thisMachine returns an id for this host. On Linux the id includes the boot id and the PID namespace, which tell apart hosts of the same
// name, and containers on one host.
func thisMachine(host string) string {
	if host == "" {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has these two files
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(host+string(boot)+namespace)).String()
}

// IsHeld reports whether the lease is in force: it has a holder and has not expired. own is the caller's lease. If the holder ran on the
// same machine and its process has exited, the lease is not held.
func (l Lease) IsHeld(own Lease) bool {
	hasEnded := l.Machine != "" && l.Machine == own.Machine && isGone(l.PID)
	return l.Token != "" && time.Now().Before(l.Expires) && !hasEnded
}

func isGone(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return true
	}
	defer process.Release() //nolint:errcheck // only a handle
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

func (l Lease) String() string {
	return fmt.Sprintf("%s on %s (process %d), for `drover %s`, since %s", l.Who, l.Host, l.PID, l.Command, l.Since.UTC().Format(time.RFC3339))
}
