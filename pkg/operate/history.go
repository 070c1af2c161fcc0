package operate

import (
	"context"
	"fmt"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/rrq-factory/sentinel/pkg/alert"
	"github.com/rrq-factory/sentinel/pkg/store"
)

const (
	recentCommands = 5
	// cleanUpTimeout bounds what must still be done after the operator has pressed Ctrl-C.
	cleanUpTimeout = 30 * time.Second
)

// history keeps the commands that belong to no one alert, and so to no alert's story.
func (c *Console) history() store.Shelf[alert.Entry] {
	return store.NewShelf[alert.Entry](c.store, "commands", alert.Retention)
}

func (c *Console) record(ctx context.Context, signed Signature, text string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if signed.Comment != "" {
		text += " (" + signed.Comment + ")"
	}
	entry := alert.Entry{At: c.now(), Text: text, By: signed.By}
	if err := c.history().Put(ctx, ulid.MustNewDefault(entry.At).String(), entry); err != nil {
		c.warn(fmt.Errorf("it is done, but who did it was not recorded: %w", err))
	}
}

// recent returns the latest commands, newest first.
func (c *Console) recent(ctx context.Context) ([]alert.Entry, error) {
	entries := []alert.Entry{}
	for record, err := range c.history().From(ctx, "") {
		if err != nil {
			return nil, err
		}
		if entries = append(entries, record.Value); len(entries) == recentCommands {
			break
		}
	}
	return entries, nil
}
