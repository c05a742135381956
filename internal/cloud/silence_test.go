package cloud

import (
	"context"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/cloud/limits"
)

// answerAfter returns a request to cloud.example that takes so long.
func answerAfter(delay time.Duration) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		httptrace.ContextClientTrace(ctx).GetConn("cloud.example")
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(delay):
			return 1, nil
		}
	}
}

func TestSilenceEndsWithinTheTimeoutHoweverRetriesNest(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{
		0: 2 * replyTime, time.Hour: 2 * replyTime, time.Minute: time.Minute, 5 * time.Second: 5 * time.Second, time.Second: leastReplyTime,
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, began := WithWatchdog(t.Context(), &Watchdog{Timeout: timeout}), time.Now()
			_, err := Retry(ctx, CloudPace, func(ctx context.Context) (int, error) {
				return Ask(ctx, CloudPace, "list", answerAfter(time.Hour))
			})
			if took := time.Since(began).Truncate(time.Second); took != want || !IsSilence(err) || KindOf(err) != Unavailable {
				t.Errorf("with a timeout of %s: %v after %s, want %s", timeout, err, took, want)
			}
		})
	}
}

func TestAHostThatWasGivenUpGetsLittleTimeUntilItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := WithWatchdog(t.Context(), &Watchdog{Timeout: 10 * time.Second})
		for i, c := range []struct{ pause, delay, want time.Duration }{
			{0, time.Hour, 10 * time.Second},
			{0, time.Hour, lastChanceTime},
			{0, time.Millisecond, time.Millisecond},
			{0, time.Hour, 10 * time.Second},
			{givenUpTime, 5 * time.Second, 5 * time.Second},
		} {
			time.Sleep(c.pause)
			began := time.Now()
			if _, err := Ask(ctx, CloudPace, "list", answerAfter(c.delay)); time.Since(began) != c.want {
				t.Errorf("request %d: %v after %s, want %s", i, err, time.Since(began), c.want)
			}
		}
	})
}

func TestOnlyTheCloudsOwnSilenceCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		said := make(chan string, 10)
		ctx := WithWatchdog(t.Context(), &Watchdog{Timeout: 8 * time.Second, OnWait: func(line string) { said <- line }})
		limiter, quota := &limits.Limiter{Factor: 1}, limits.Limit{Name: "one a minute", Burst: 1}
		_, err := Once(ctx, "list pages", func(ctx context.Context) (int, error) {
			for range 3 {
				if err := limiter.Wait(ctx, quota); err != nil {
					return 0, err
				}
				time.Sleep(4 * time.Second)
				httptrace.ContextClientTrace(ctx).GotFirstResponseByte()
			}
			return 1, ctx.Err()
		})
		if err != nil {
			t.Error(err)
		}
		if _, err := LongPoll(ctx, "wait", answerAfter(2*time.Minute), answerAfter(time.Second)); err != nil {
			t.Error(err)
		}
		_, err = LongPoll(ctx, "wait in vain", answerAfter(time.Hour), answerAfter(time.Hour))
		if lines := len(said); !IsSilence(err) || lines != 1 || <-said != "waiting for a reply from cloud.example: wait in vain" {
			t.Errorf("got %v, after %d lines", err, lines)
		}
	})
}
