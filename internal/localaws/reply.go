package localaws

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

type reply struct {
	status int
	header http.Header
	body   []byte
}

// lostReply drops the connection.
var lostReply = reply{}

func (r reply) lost() bool { return r.status == 0 }
func (r reply) ok() bool   { return r.status/100 == 2 }

func (r reply) with(header, value string) reply {
	r.header.Set(header, value)
	return r
}

func (r reply) withStatus(status int) reply {
	r.status = status
	return r
}

func rawReply(contentType string, body []byte) reply {
	return reply{status: http.StatusOK, header: http.Header{"Content-Type": {contentType}}, body: body}
}

// object is a JSON or CBOR document on its way out.
type object = map[string]any

// encoded unwraps the encoding of a value built by this package, which fails only through a bug.
func encoded(body []byte, err error) []byte {
	if err != nil {
		panic(fmt.Errorf("localaws: encode: %w", err))
	}
	return body
}

func jsonReply(document any) reply {
	return rawReply("application/json", encoded(json.Marshal(document)))
}

// markup is XML that is already escaped.
type markup string

func join(parts []markup) markup {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(string(part))
	}
	return markup(b.String())
}

func element(name string, children ...markup) markup {
	return markup("<"+name+">") + join(children) + markup("</"+name+">")
}

func leaf[T ~string | ~int | ~bool](name string, value T) markup {
	var b strings.Builder
	_ = xml.EscapeText(&b, fmt.Append(nil, value)) // A Builder never fails.
	return element(name, markup(b.String()))
}

func elements[T any](name string, items []T, render func(T) markup) markup {
	children := make([]markup, len(items))
	for i, item := range items {
		children[i] = render(item)
	}
	return element(name, children...)
}

func xmlReply(document markup) reply { return rawReply("text/xml", []byte(document)) }

// result is a successful query-protocol reply.
func (r *request) result(fields ...markup) reply {
	return xmlReply(element(r.call.Operation+"Response", element(r.call.Operation+"Result", fields...)))
}

// errorFormat renders an error so that the service's own client finds the code.
type errorFormat func(status int, code, message string) reply

func jsonError(status int, code, message string) reply {
	return jsonReply(object{"__type": code, "message": message}).with("X-Amzn-Errortype", code).withStatus(status)
}

func errorElement(code, message string) markup {
	return element("Error", leaf("Code", code), leaf("Message", message))
}

func s3Error(status int, code, message string) reply {
	return xmlReply(errorElement(code, message)).withStatus(status)
}

func queryError(status int, code, message string) reply {
	return xmlReply(element("ErrorResponse", errorElement(code, message))).withStatus(status)
}

// page cuts one page out of a list. A token is the offset of the page that it continues with.
func page[T any](items []T, token string, size int) (onPage []T, next string) {
	start := min(max(number(token), 0), len(items))
	end := start + max(size, 1)
	if end >= len(items) {
		return items[start:], ""
	}
	return items[start:end], strconv.Itoa(end)
}

// number reads an optional numeric parameter; an absent one is zero.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// optional is nil for an empty string, which clients then take as absent.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
