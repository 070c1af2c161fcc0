// Package measure holds the benchmarks of the whole system: how soon it reacts, what it reads, and what that costs.
package measure

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var functions = []string{"forwarder", "poller", "handler", "brief"}

// meter counts what DynamoDB would bill the functions for. Sizes are those of
// the JSON on the wire, which is larger than the stored item, so it errs high.
type meter struct {
	sync.Mutex
	itemsRead, readUnits, writeUnits float64
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

var scannedCount = regexp.MustCompile(`"ScannedCount":(\d+)`)

func (m *meter) around(caller string, next http.RoundTripper) http.RoundTripper {
	return transport(func(request *http.Request) (*http.Response, error) {
		reply, err := next.RoundTrip(request)
		operation, isDynamo := strings.CutPrefix(request.Header.Get("X-Amz-Target"), "DynamoDB_20120810.")
		if err != nil || !isDynamo || !slices.Contains(functions, caller) {
			return reply, err
		}
		body, err := io.ReadAll(reply.Body)
		reply.Body = io.NopCloser(bytes.NewReader(body))
		m.Lock()
		defer m.Unlock()
		// An alert is written to the table and to both indexes, and a transaction costs double.
		kilobytes := math.Ceil(float64(request.ContentLength) / 1024)
		switch operation {
		case "GetItem", "Query", "Scan":
			items := 1.0
			if count := scannedCount.FindSubmatch(body); count != nil {
				items, _ = strconv.ParseFloat(string(count[1]), 64)
			}
			m.itemsRead, m.readUnits = m.itemsRead+items, m.readUnits+math.Ceil(float64(len(body))/4096)
		case "PutItem", "UpdateItem":
			m.writeUnits += 3 * kilobytes
		case "TransactWriteItems":
			m.writeUnits += 4 * kilobytes
		}
		return reply, err
	})
}

func (m *meter) reset() { m.itemsRead, m.readUnits, m.writeUnits = 0, 0, 0 }
