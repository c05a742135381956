package cli

import (
	"errors"
	"fmt"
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
	cmd.Flags().Var(&l.max, "max-loss", "accept the loss of at most N machines")
}

// check refuses a loss that was not accepted. With both flags, the limit holds.
func (l *lossFlags) check(lost int) error {
	machines := output.Count(lost, "machine")
	switch {
	case l.max.set && lost > l.max.n:
		return &exitError{code: exitLoss, err: fmt.Errorf("refused: this would lose %s, more than --max-loss %d. Nothing was changed", machines, l.max.n)}
	case !l.max.set && !l.allow && lost > 0:
		return &exitError{code: exitLoss, err: fmt.Errorf("refused: this would lose %s. Nothing was changed; to go ahead, pass --allow-loss or --max-loss %d", machines, lost)}
	}
	return nil
}

// slack is what --max-loss leaves for groups that grow between plan and step.
func (l *lossFlags) slack(lost int) *apply.Slack { return apply.NewSlack(max(l.max.n-lost, 0)) }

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
