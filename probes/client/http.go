package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// maxResponse bounds one frame or response. The largest real one echoes a prompt.
const maxResponse = 64 << 20

// send posts body, or gets path if there is none. Any status but 200 is an error.
func (c *Client) send(ctx context.Context, path string, body []byte) (*http.Response, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, &ServerError{Path: path, Message: "the server's URL is not valid"}
	}
	request.Header.Set("Content-Type", "application/json")
	if c.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, broken(ctx, path, errors.Unwrap(err)) // the wrapper quotes the URL, which may hold a secret
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // the status is the error
		return nil, serverError(path, response.StatusCode, text)
	}
	return response, nil
}

// broken explains a failed read or write by its cause.
func broken(ctx context.Context, path string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %s: %w", ErrBroken, path, err)
}

// exchange sends a request under the stall watchdog and has read consume the
// answer. A nil request is a GET.
func (c *Client) exchange(ctx context.Context, path string, request any, read func(io.Reader, *watchdog) error) (err error) {
	var body []byte
	if request != nil {
		if body, err = c.encode(request); err != nil {
			return fmt.Errorf("encoding a request to %s: %w", path, err)
		}
	}
	ctx, watch := c.startWatchdog(ctx, path, len(body))
	defer func() {
		watch.stop()
		if refusal, ok := errors.AsType[*ServerError](err); ok {
			refusal.Message = withoutPrompt(refusal.Message, body)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waited += time.Since(watch.start)
	}()
	response, err := c.send(ctx, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	err = read(response.Body, watch)
	if refusal := (*ServerError)(nil); err == nil || errors.As(err, &refusal) {
		return err
	}
	return broken(ctx, path, err)
}

// encode gives the JSON of a request, which must be an object with a member, and
// adds the model's name. A server with several models needs that on every endpoint.
func (c *Client) encode(request any) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	name, err := json.Marshal(c.modelID)
	return fmt.Appendf(nil, `{"model":%s,%s`, name, body[1:]), err
}

// withModel adds the model's name to the path of a GET, as encode does to a body.
func (c *Client) withModel(path string) string {
	return path + "?model=" + url.QueryEscape(c.modelID)
}

// call makes a request whose answer is one JSON value.
func (c *Client) call(ctx context.Context, path string, request, answer any) error {
	return c.exchange(ctx, path, request, func(body io.Reader, _ *watchdog) error {
		return json.NewDecoder(io.LimitReader(body, maxResponse)).Decode(answer)
	})
}
