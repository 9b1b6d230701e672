package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"homeostat/internal/mail"
	"homeostat/internal/text/plaintext"
)

const httpTimeout = 30 * time.Second

// Endpoint is a table that names an HTTP server. Its URL may hold a secret, so errors name only the host.
type Endpoint struct {
	URL string `toml:"url"`
	// TokenFile holds a bearer token.
	TokenFile string `toml:"token_file"`
}

// Problems implements Table.
func (e Endpoint) Problems() map[string]error {
	problems := map[string]error{}
	if u, err := url.Parse(e.URL); e != (Endpoint{}) && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "") {
		problems["url"] = errors.New("give a URL that starts with http:// or https:// and a host")
	}
	if e.TokenFile != "" && !filepath.IsAbs(e.TokenFile) {
		problems["token_file"] = errors.New("give the absolute path of a file")
	}
	return problems
}

// CheckFiles implements Table.
func (e Endpoint) CheckFiles() error {
	_, err := e.token()
	return err
}

// token is empty if there is no file for one.
func (e Endpoint) token() (string, error) {
	if e.TokenFile == "" {
		return "", nil
	}
	text, err := plaintext.ReadFile(e.TokenFile, 64<<10)
	if err != nil {
		return "", fmt.Errorf("token_file: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || plaintext.Safe(token) != token {
		return "", fmt.Errorf("token_file: %s must hold the token alone, on one line", e.TokenFile)
	}
	return token, nil
}

// post follows no redirect, which would turn it into a GET or take it where the user did not ask.
// serverTime is rounded down to the second, and zero if the server does not give it.
func (e Endpoint) post(ctx context.Context, payload any) (serverTime time.Time, err error) {
	body, encodeErr := json.Marshal(payload)
	token, tokenErr := e.token()
	if err := errors.Join(encodeErr, tokenErr); err != nil {
		return serverTime, err
	}
	ctx, cancel := context.WithTimeout(ctx, httpTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err != nil {
		return serverTime, errors.New("the url is malformed")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return serverTime, fmt.Errorf("%s: %w; check the url, and that the server is running", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		err := fmt.Errorf("%s answered %d %s; check the url and token_file", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
		switch response.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			err = mail.Classify(err, mail.ErrDenied)
		case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
			err = mail.Classify(err, mail.ErrRefused)
		}
		return serverTime, err
	}
	serverTime, _ = http.ParseTime(response.Header.Get("Date"))
	return serverTime, nil
}
