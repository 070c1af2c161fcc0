package queue

import (
	"errors"
	"time"
)

// Category says why a message was given up on.
type Category string

// The categories.
const (
	Malformed Category = "malformed" // it could not be read, or broke a limit
	Foreign   Category = "foreign"   // it claimed another tenant's job
	Conflict  Category = "conflict"  // its id had been used for something else
	Refused   Category = "refused"   // AWS refused a call for good: a missing table or permission
	Exhausted Category = "exhausted" // it failed at every delivery
	Expired   Category = "expired"   // it was still failing at the maximum retry age
)

// Rejection is an error that no redelivery can mend.
type Rejection struct {
	Category Category
	Reason   error
}

// Reject marks an error as permanent.
func Reject(category Category, reason error) error {
	return &Rejection{Category: category, Reason: reason}
}

func (r *Rejection) Error() string { return string(r.Category) + ": " + r.Reason.Error() }
func (r *Rejection) Unwrap() error { return r.Reason }

// CategoryOf is empty for an error that is not a Rejection.
func CategoryOf(err error) Category {
	if rejection, rejected := errors.AsType[*Rejection](err); rejected {
		return rejection.Category
	}
	return ""
}

// DeadLetter is the record of a message that was given up on. It holds none of the message, which may be anything.
type DeadLetter struct {
	Category Category `json:"category"`
	// Queue is the name of the queue that the message came from.
	Queue     string `json:"queue"`
	MessageID string `json:"messageId"`
	// PayloadKey is where the message's body is kept in the work bucket.
	PayloadKey string    `json:"payloadKey"`
	SentAt     time.Time `json:"sentAt"`
	Tries      []Try     `json:"tries"`
}

// Try is one failed delivery.
type Try struct {
	At    time.Time `json:"at"`
	Error string    `json:"error"`
}
