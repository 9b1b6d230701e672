package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"homeostat/envd/internal/alert/notify/relay"
	"homeostat/internal/mail"
	"homeostat/internal/mail/retry"
	"homeostat/internal/text/plaintext"
)

const httpTimeout = 30 * time.Second

// Endpoint is a table that names a server. Its URL may hold a secret, so errors name only the host.
type Endpoint struct {
	URL string `toml:"url"`
	// URLFile holds the URL instead, and TokenFile a bearer token. They are read for each request.
	URLFile   string `toml:"url_file"`
	TokenFile string `toml:"token_file"`
}

func (e Endpoint) inUse() bool { return e.URL != "" || e.URLFile != "" }

func checkHTTP(address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("give a URL that starts with http:// or https:// and a host")
	}
	return nil
}

// Problems implements Table.
func (e Endpoint) Problems() map[string]error { return e.problems(checkHTTP) }

func (e Endpoint) problems(checkURL func(string) error) map[string]error {
	problems := map[string]error{}
	if e.URL != "" && e.URLFile != "" {
		problems["url"] = errors.New("give url or url_file, not both")
	} else if e != (Endpoint{}) && e.URLFile == "" {
		if err := checkURL(e.URL); err != nil {
			problems["url"] = err
		}
	}
	for key, path := range map[string]string{"url_file": e.URLFile, "token_file": e.TokenFile} {
		if path != "" && !filepath.IsAbs(path) {
			problems[key] = errors.New("give the absolute path of a file")
		}
	}
	return problems
}

// CheckFiles implements Table.
func (e Endpoint) CheckFiles() error { return e.checkFiles(checkHTTP) }

func (e Endpoint) checkFiles(checkURL func(string) error) error {
	address, err := e.address()
	if err == nil && e.URLFile != "" {
		if err = checkURL(address); err != nil {
			err = fmt.Errorf("url_file: %w", err)
		}
	}
	if err == nil {
		_, err = secret("token_file", e.TokenFile)
	}
	return err
}

func (e Endpoint) address() (string, error) {
	if e.URLFile == "" {
		return e.URL, nil
	}
	return secret("url_file", e.URLFile)
}

// secret is empty if there is no path.
func secret(key, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := plaintext.ReadFile(path, 64<<10)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	line := strings.TrimSpace(string(text))
	if line == "" || plaintext.Safe(line) != line {
		return "", fmt.Errorf("%s: %s must hold that alone, on one line", key, path)
	}
	return line, nil
}

// request sends a payload as JSON, or with none makes a GET. It follows no redirect, which would take it where the
// user did not ask. serverTime is rounded down to the second, and zero if the server does not give it.
func (e Endpoint) request(ctx context.Context, address string, payload any) (serverTime time.Time, err error) {
	method, body := http.MethodGet, io.Reader(nil)
	if payload != nil {
		encoded, err := json.Marshal(payload)
		if err != nil {
			return serverTime, err
		}
		method, body = http.MethodPost, bytes.NewReader(encoded)
	}
	token, err := secret("token_file", e.TokenFile)
	if err != nil {
		return serverTime, err
	}
	ctx, cancel := context.WithTimeout(ctx, httpTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return serverTime, errors.New("the url is malformed")
	}
	if request.Close = true; payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		serverTime, _ = http.ParseTime(response.Header.Get("Date"))
	}
	return serverTime, failureOf(relay.AnswerOf(request, response, err), address+"/"+token)
}

// failureOf says what went wrong, without the secrets of the URL, and whether and when to try again.
func failureOf(a relay.Answer, secretURL string) error {
	reply := relay.Redact(a.Reply, secretURL)
	if a.OK() {
		return nil
	} else if a.Status == 0 {
		return fmt.Errorf("%s: %s; check the url, and that the server is running", cmp.Or(a.Server, "not sent"), reply)
	}
	err := fmt.Errorf("%s answered %d %s: %q; check the url and any token", a.Server, a.Status, http.StatusText(a.Status), reply)
	switch a.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return mail.Classify(err, mail.ErrDenied)
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return mail.Classify(err, mail.ErrRefused)
	}
	if seconds, notNumber := strconv.ParseFloat(a.RetryAfter, 64); notNumber == nil && seconds > 0 {
		return retry.LaterError{Err: err, Wait: time.Duration(min(seconds, 1e6) * float64(time.Second))}
	} else if when, notDate := http.ParseTime(a.RetryAfter); notDate == nil {
		return retry.LaterError{Err: err, Wait: time.Until(when)}
	}
	return err
}
