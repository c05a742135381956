// Package lock lets one run at a time change a fleet, by a lease that is kept in the fleet's own cloud.
// It is a courtesy between runs: nothing fences a holder whose lease has run out, so the engine is safe without it.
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

// Lease says who holds a lock. The zero value is nobody. It is stored, so its keys stay as they are.
type Lease struct {
	Token   string    `json:"token"`
	Who     string    `json:"who"`
	Host    string    `json:"host"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires"`
	// Machine names the set of processes that PID is one of. It is "" where that cannot be told.
	Machine string `json:"machine"`
	PID     int    `json:"pid"`
}

// Entry is a lock as it was read.
type Entry struct {
	Lease Lease
	// Version is what a write names to fail on any other state. It is "" if the resource does not exist.
	Version string
}

// Store keeps one fleet's lease. Its methods make one try. Each write fails as a cloud.Conflict,
// or as cloud.NotFound, unless the lock still is as the Entry has it.
type Store interface {
	// String names the resource.
	fmt.Stringer
	// Permissions names all that the methods need.
	Permissions() string
	Read(ctx context.Context) (Entry, error)
	// Write takes a lock, or with the same token renews it.
	Write(ctx context.Context, seen Entry, lease Lease) (Entry, error)
	// Free leaves the lock to nobody, and Remove also leaves no resource.
	Free(ctx context.Context, seen Entry) error
	Remove(ctx context.Context, seen Entry) error
}

// mostText keeps a lease within what either cloud has room for.
const mostText = 64

// Own returns a lease for this process, with no times yet.
func Own(command string) Lease {
	host, _ := os.Hostname() // it is only shown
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

// thisMachine tells apart the hosts that share a name, and the containers of one, where Linux says how.
func thisMachine(host string) string {
	if host == "" {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // other systems have neither
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(host+string(boot)+namespace)).String()
}

// IsHeld reports whether somebody has the lease, as far as a run with its own lease can tell at once.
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
