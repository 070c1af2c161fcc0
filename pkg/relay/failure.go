package relay

import (
	"context"
	"time"

	"github.com/rrq-factory/sentinel/pkg/awserr"
	"github.com/rrq-factory/sentinel/pkg/queue"
	"github.com/rrq-factory/sentinel/pkg/redact"
	"github.com/rrq-factory/sentinel/pkg/store"
)

const (
	// MaxTries spans about 20 minutes. It is below the queues' own limit, which catches only messages that kill the handler.
	MaxTries = 8
	// MaxRetryAge is the age past which a message that fails is not tried again.
	MaxRetryAge = time.Hour

	failureTimeout = 10 * time.Second
)

func backOff(d delivery) time.Duration { return 10 * time.Second << min(d.receives()-1, 6) }

// verdict is empty for a failure that deserves another try.
func verdict(d delivery, now time.Time) (queue.Category, store.Counter) {
	switch category := queue.CategoryOf(d.err); {
	case category == queue.Conflict:
		return category, store.Conflict
	case category != "":
		return category, store.Rejected
	case awserr.Permanent(d.err) && d.receives() > 2:
		// A permission that was only just granted can take a moment to hold.
		return queue.Refused, store.Exhausted
	case d.receives() >= MaxTries:
		return queue.Exhausted, store.Exhausted
	case now.Sub(d.sentAt(now)) > MaxRetryAge:
		return queue.Expired, store.Expired
	}
	return "", store.Retried
}

// fail records a failed delivery, and returns nil once the message is safely a dead letter.
func (r Relay) fail(ctx context.Context, lane Lane, d delivery) error {
	ctx, cancel := context.WithTimeout(ctx, failureTimeout)
	defer cancel()
	now := r.Clock.Now().UTC()
	category, counter := verdict(d, now)
	try := queue.Try{At: now, Error: redact.Clip(d.err.Error(), 500)}
	log := r.Journal.Log.With("queue", lane.Name, "messageId", d.MessageId, "error", try.Error)

	tries := []queue.Try{try}
	history := store.NewShelf[[]queue.Try](r.Store, "tries", 24*time.Hour)
	if category == "" || d.receives() > 1 {
		// The table may be the very thing that is failing, so the history is kept as well as it can be.
		if record, err := history.Update(ctx, d.MessageId, func(all *[]queue.Try) error {
			*all = append(*all, try)
			return nil
		}); err == nil {
			tries = record.Value
		}
	}
	if category == "" {
		r.Journal.Count(counter)
		log.WarnContext(ctx, "A message failed and will come again")
		return d.err
	}

	key, err := r.Ledger.Keep(ctx, d.MessageId, []byte(d.Body))
	if err == nil {
		err = r.DeadLetters.Send(ctx, queue.Message{DeadLetter: &queue.DeadLetter{
			Category: category, Queue: lane.Name, MessageID: d.MessageId, PayloadKey: key, SentAt: d.sentAt(now), Tries: tries,
		}})
	}
	if err != nil {
		log.ErrorContext(ctx, "A message could not be made a dead letter and will come again", "cause", err)
		return err
	}
	r.Journal.Count(counter)
	log.ErrorContext(ctx, "A message is now a dead letter; see `sentinel redrive`", "category", category)
	return nil
}
