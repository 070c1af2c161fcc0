package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/rrq-factory/sentinel/pkg/alert"
)

// progressEvery is also the wait before the first line, so that quick work shows none.
const progressEvery = 500 * time.Millisecond

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress keeps one line on a terminal's standard error up to date while files are read.
type progress struct {
	app            *App
	enabled, shown bool
	last           time.Time

	name       string
	file       io.Reader
	read, size int64
}

func newProgress(app *App) *progress {
	return &progress{app: app, enabled: isTerminal(app.Stderr), last: app.Clock.Now()}
}

// watch returns a reader of file that shows how far it has come. A size of zero means unknown.
func (p *progress) watch(name string, file io.Reader, size int64) io.Reader {
	if !p.enabled {
		return file
	}
	const shownName = 40 // a line that wraps cannot be erased
	p.name, p.file, p.read, p.size = alert.Clip(printable(filepath.Base(name)), shownName), file, 0, size
	return p
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.file.Read(buffer)
	p.read += int64(n)
	if now := p.app.Clock.Now(); now.Sub(p.last) >= progressEvery {
		p.erase()
		fmt.Fprintf(p.app.Stderr, "%s: %s", p.name, humanize.Bytes(uint64(p.read)))
		if p.size > 0 {
			fmt.Fprintf(p.app.Stderr, " (%d%%)", p.read*100/p.size)
		}
		p.last, p.shown = now, true
	}
	return n, err
}

func (p *progress) erase() {
	if p.shown {
		fmt.Fprint(p.app.Stderr, "\r\x1b[K")
		p.shown = false
	}
}
