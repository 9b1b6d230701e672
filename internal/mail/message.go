package mail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	netmail "net/mail"
	"os"
	"slices"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/text/plaintext"
)

const (
	maxSubjectRunes = 200
	// maxQuoted is how much of a server's or a program's complaint goes into an error.
	maxQuoted = 300
)

// ErrRecipient matches a failure that concerns only an address, so that mail to others may still pass.
var ErrRecipient = errors.New("refused recipient")

// These match the failures that trying again soon cannot mend.
var (
	// ErrRefused is a permanent refusal of this message, or of the recipients who lack it.
	ErrRefused = errors.New("refused for good")
	// ErrDenied is a permanent refusal of the sender's login or greeting, before any message was offered.
	ErrDenied = errors.New("access denied")
)

// Classify returns an error with the text of err, which also matches kind.
func Classify(err, kind error) error { return classifiedError{err, kind} }

type classifiedError struct{ cause, kind error }

func (e classifiedError) Error() string   { return e.cause.Error() }
func (e classifiedError) Unwrap() []error { return []error{e.cause, e.kind} }

// Message is one mail. No text in it can add a header.
type Message struct {
	To []string
	// Reached are those of To who have it already, as an earlier Send returned them.
	Reached []string
	Subject string
	// ID tells this message from the host's others, and Thread is the ID of the one that it follows.
	ID, Thread string
	Date       time.Time
	// Text is required. HTML shows an image as "cid:" and its name.
	Text, HTML string
	Images     []Image
}

// Image is a PNG file inside a message.
type Image struct {
	Name string
	PNG  []byte
}

// Send delivers a message within the settings' timeout, and returns the addresses that it reached.
// If only some recipients are refused it returns both. The error never holds the password.
func Send(ctx context.Context, s Settings, m Message) (reached []string, err error) {
	e, err := seal(s, m)
	if err != nil || len(e.to) == 0 {
		return nil, err
	}
	timeout, err := s.timeout()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	if s.Sendmail != "" {
		return sendmail(ctx, s.Sendmail, e)
	}
	return relay(ctx, s, e)
}

// envelope is a message ready for any transport, with bare addresses.
type envelope struct {
	from string
	to   []string
	data []byte
}

func seal(s Settings, m Message) (e envelope, err error) {
	from, err := netmail.ParseAddress(cmp.Or(s.From, "homeostat@"+domain()))
	if err != nil {
		return e, settingsError{"mail.from: ", err, ""}
	}
	e.from = mailbox(from)
	for _, text := range m.To {
		to, err := netmail.ParseAddress(text)
		if err != nil {
			return e, fmt.Errorf("recipient %q: %w", text, err)
		}
		if box := mailbox(to); !slices.Contains(m.Reached, box) && !slices.Contains(e.to, box) {
			e.to = append(e.to, box)
		}
	}
	e.data, err = m.encode(from.String())
	return e, err
}

// mailbox is the bare address, with the quotes that parsing took off a name such as "night shift".
func mailbox(a *netmail.Address) string {
	return strings.Trim((&netmail.Address{Address: a.Address}).String(), "<>")
}

func (m Message) encode(from string) ([]byte, error) {
	out := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	err := errors.Join(out.From(from), out.To(m.To...))
	out.Subject(fmt.Sprintf("%.*s", maxSubjectRunes, plaintext.Safe(m.Subject)))
	out.SetDateWithValue(m.Date)
	out.SetGenHeader("Auto-Submitted", "auto-generated")
	if m.ID != "" {
		out.SetGenHeader(gomail.HeaderMessageID, messageID(m.ID))
	}
	if m.Thread != "" && m.Thread != m.ID {
		out.SetGenHeader(gomail.HeaderInReplyTo, messageID(m.Thread))
		out.SetGenHeader(gomail.HeaderReferences, messageID(m.Thread))
	}
	out.SetBodyString(gomail.TypeTextPlain, m.Text)
	if m.HTML != "" {
		out.AddAlternativeString(gomail.TypeTextHTML, m.HTML)
	}
	for _, image := range m.Images {
		err = errors.Join(err, out.EmbedReader(image.Name, bytes.NewReader(image.PNG), gomail.WithFileContentType("image/png")))
	}
	var data bytes.Buffer
	if err == nil {
		_, err = out.WriteTo(&data)
	}
	return data.Bytes(), err
}

func messageID(id string) string { return "<" + classexpr.Canonify(id) + "@" + domain() + ">" }

// domain is the host's name, without whatever an address cannot hold.
func domain() string {
	name, _ := os.Hostname()
	labels := strings.FieldsFunc(name, func(r rune) bool { return r == '.' })
	for i, label := range labels {
		labels[i] = strings.ReplaceAll(classexpr.Canonify(label), "_", "-")
	}
	return cmp.Or(strings.Join(labels, "."), "localhost")
}
