package redact

import "github.com/rrq-factory/sentinel/pkg/alert"

// Clip redacts text and then shortens it to at most limit bytes. In the other order, a secret cut in two would not be recognised.
func Clip(text string, limit int) string { return alert.Clip(String(text), limit) }
