package mailtest

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"
)

// Mail is a message as the standard library reads it.
type Mail struct {
	// To and UTF8, which is whether SMTPUTF8 was asked for, are from the envelope.
	To      []string
	UTF8    bool
	Header  mail.Header
	Subject string
	// Parts are decoded, and keyed by Content-ID or else by media type.
	Parts map[string]string
}

// Parse reads a message.
func Parse(r io.Reader) (Mail, error) {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return Mail{}, err
	}
	m := Mail{Header: message.Header, Parts: map[string]string{}}
	m.Subject, err = new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	return m, errors.Join(err, m.addPart(textproto.MIMEHeader(message.Header), message.Body))
}

func (m Mail) addPart(header textproto.MIMEHeader, body io.Reader) error {
	kind, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if strings.HasPrefix(kind, "multipart/") {
		for parts := multipart.NewReader(body, parameters["boundary"]); err == nil; {
			var part *multipart.Part
			if part, err = parts.NextRawPart(); err == io.EOF { //nolint:errorlint // A wrapped EOF is a message cut short.
				return nil
			} else if err == nil {
				err = m.addPart(part.Header, part)
			}
		}
		return err
	}
	if header.Get("Content-Transfer-Encoding") == "base64" {
		body = base64.NewDecoder(base64.StdEncoding, body)
	} else {
		body = quotedprintable.NewReader(body)
	}
	if id := header.Get("Content-ID"); id != "" {
		kind = id
	}
	data, err := io.ReadAll(body)
	m.Parts[kind] = string(data)
	return err
}
