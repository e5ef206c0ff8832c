package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// The ways in which a request fails, besides a ServerError and the cause of a
// cancelled context. Match them with errors.Is.
var (
	ErrStalled = errors.New("the server stalled")
	// ErrBroken is a connection that failed, or a stream that ended or turned
	// unreadable before its last frame.
	ErrBroken  = errors.New("the connection to the server broke")
	ErrNotOurs = errors.New("another server answers on the port")
)

// ServerError is an error that the server reported, as an HTTP status or as a
// frame inside a stream.
type ServerError struct {
	Path    string
	Status  int // 0 if a frame gave none
	Message string
}

func (e *ServerError) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("%s answered with an error: %s", e.Path, e.Message)
	}
	return fmt.Sprintf("%s answered %d: %s", e.Path, e.Status, e.Message)
}

// Status is that of a ServerError, and 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*ServerError](err); ok {
		return refusal.Status
	}
	return 0
}

// unparsed is how the builds word a refusal of their own model's output.
var unparsed = regexp.MustCompile(`Failed to parse input|does not match the expected .*format|invalid UTF-8`)

// Garbled reports whether the server refused its own model's output: invalid UTF-8,
// or text that its chat parser cannot read. The server itself is unharmed.
func Garbled(err error) bool {
	refusal, ok := errors.AsType[*ServerError](err)
	return ok && unparsed.MatchString(refusal.Message)
}

// serverError reads an error body: an object with a message, perhaps wrapped in
// an "error" member, or any other text.
func serverError(path string, status int, body []byte) *ServerError {
	var fields struct {
		Error   json.RawMessage `json:"error"`
		Message string          `json:"message"`
		Code    int             `json:"code"`
	}
	_ = json.Unmarshal(body, &fields) // what does not decode is quoted as it came
	if fields.Message == "" && present(fields.Error) {
		return serverError(path, status, fields.Error)
	}
	if status == 0 {
		status = fields.Code
	}
	if fields.Message == "" {
		fields.Message = string(body)
	}
	return &ServerError{Path: path, Status: status, Message: excerpt(fields.Message)}
}

func present(member json.RawMessage) bool { return len(member) > 0 && string(member) != "null" }

// excerpt makes a server's text fit for one line of a message.
func excerpt(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(fmt.Sprintf("%.300s", text), "?")), " ")
}
