package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/lock"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/platform"
)

// lockFlags are shared by the commands that write.
type lockFlags struct {
	on      bool
	timeout time.Duration
	// command is the name of this command, which other runs see when they find the fleet locked.
	command string
}

func (f *lockFlags) addTo(cmd *cobra.Command) {
	f.command = cmd.Name()
	cmd.Flags().BoolVar(&f.on, "lock", true, "hold each fleet's lock while changing it; --lock=false runs without the lock")
	cmd.Flags().DurationVar(&f.timeout, "lock-timeout", 5*time.Minute, "how long to wait for another run's lock")
}

func openLocks(ctx context.Context, fleets []*fleet.Fleet, options cloud.Options, command string) (map[*fleet.Fleet]*lock.Lock, error) {
	locks, names, own := map[*fleet.Fleet]*lock.Lock{}, output.FleetNames(fleets), lock.Own(command)
	for _, f := range fleets {
		store, err := platform.OpenLock(ctx, f, options)
		if err != nil {
			return nil, err
		}
		locks[f] = &lock.Lock{Fleet: names[f], Store: store, Own: own, Pace: options.Pace}
	}
	return locks, nil
}

// unlocked is one fleet's part of unlock's result.
type unlocked struct {
	Fleet string `json:"fleet"`
	// Holder is nil if the fleet was not locked.
	Holder *lock.Lease `json:"holder"`
}

func (a *app) unlockCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "unlock", Short: "Free the fleets' locks, whoever holds them", Args: arguments(),
		Long: "Free the fleets' locks, whoever holds them.\n\n" +
			"A run that still holds a lock stops writing when it next tries to renew it. The lock of a\n" +
			"killed run expires by itself within two minutes.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			stdin, isFile := a.stdin.(*os.File)
			return a.withCloud(cmd.Context(), func(options cloud.Options) error {
				return a.unlock(cmd.Context(), fleets, options, !yes && isFile && term.IsTerminal(int(stdin.Fd())))
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation on a terminal")
	return cmd
}

func (a *app) unlock(ctx context.Context, fleets []*fleet.Fleet, options cloud.Options, asks bool) error {
	if _, err := eachFleet(ctx, fleets, func(*fleet.Fleet) cloud.Options { return options }, func(ctx context.Context, _ *fleet.Fleet, provider cloud.Provider) (struct{}, error) {
		if guard, can := provider.(cloud.AccountGuard); can {
			return struct{}{}, guard.CheckAccount(ctx, &cloud.Findings{})
		}
		return struct{}{}, nil
	}); err != nil {
		return err
	}
	locks, err := openLocks(ctx, fleets, options, "unlock")
	if err != nil {
		return err
	}
	result := struct {
		output.Header
		Fleets []unlocked `json:"fleets"`
	}{Header: output.NewHeader(nil)}
	leases, err := a.confirmUnlock(ctx, fleets, locks, asks)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, f := range fleets {
		l, lease := locks[f], leases[f]
		if lease.Token == "" {
			result.Fleets = append(result.Fleets, unlocked{Fleet: f.Name})
			fmt.Fprintf(&text, "Fleet %s is not locked.\n", l.Fleet)
			continue
		}
		if err := l.Break(ctx, lease); err != nil {
			return err
		}
		result.Fleets = append(result.Fleets, unlocked{Fleet: f.Name, Holder: &lease})
		fmt.Fprintf(&text, "Fleet %s is unlocked. It was held by %s.\n", l.Fleet, output.Plain(lease.String()))
	}
	if a.format == formatJSON {
		return writeJSON(a, result)
	}
	return a.print(text.String())
}

// confirmUnlock reads each fleet's lease. It asks all its questions before any lock is broken, so that a "no" changes nothing.
func (a *app) confirmUnlock(ctx context.Context, fleets []*fleet.Fleet, locks map[*fleet.Fleet]*lock.Lock, asks bool) (map[*fleet.Fleet]lock.Lease, error) {
	leases := map[*fleet.Fleet]lock.Lease{}
	for _, f := range fleets {
		l := locks[f]
		entry, err := l.Read(ctx)
		if err == nil && asks && entry.Lease.IsHeld(l.Own) {
			err = a.confirm(ctx, fmt.Sprintf("Fleet %s is locked by %s, which may still be running. Unlock it?", l.Fleet, output.Plain(entry.Lease.String())))
		}
		if err != nil {
			return nil, err
		}
		leases[f] = entry.Lease
	}
	return leases, nil
}

// lostLock returns the cause of ctx's cancellation if that is a lost lock, and otherwise nil.
func lostLock(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, lock.ErrLost) {
		return cause
	}
	return nil
}
