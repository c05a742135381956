package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/output"
)

// lossFlags say how many machines a run may lose.
type lossFlags struct {
	allow bool
	max   limitFlag
}

func (l *lossFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&l.allow, "allow-loss", false, "accept the loss of as many machines as the plan shows")
	cmd.Flags().Var(&l.max, "max-loss", "accept the loss of at most N machines, and exit 3 if more would be lost")
}

// accept refuses a loss that the flags do not cover.
func (l *lossFlags) accept(plans output.Plans) ([]apply.Accepted, error) {
	limit := apply.LossLimit{AsPlanned: l.allow}
	if l.max.set {
		limit.Max = &l.max.n
	}
	accepted, err := apply.Accept(limit, plans...)
	if err != nil {
		return nil, &exitError{code: exitLoss, err: err}
	}
	return accepted, nil
}

// limitFlag is a count that knows whether it was given.
type limitFlag struct {
	n   int
	set bool
}

func (l *limitFlag) String() string {
	if !l.set {
		return ""
	}
	return strconv.Itoa(l.n)
}

func (*limitFlag) Type() string { return "N" }

func (l *limitFlag) Set(value string) (err error) {
	l.n, err = parseCount(value)
	l.set = true
	return err
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New(strconv.Quote(text) + " is not a number of machines")
	}
	return int(n), nil
}
