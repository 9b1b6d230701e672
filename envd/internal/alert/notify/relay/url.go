package relay

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"homeostat/internal/text/plaintext"
)

const (
	// teamsWorkflow is the scheme for the webhooks that have replaced Teams's connectors, which the library lacks.
	teamsWorkflow   = "teams+https"
	teamsConnectors = ".webhook.office.com"
)

var (
	// discordHost includes those in the URLs that its test and canary programs hand out.
	discordHost  = regexp.MustCompile(`^(?:ptb\.|canary\.)?discord(?:app)?\.com$`)
	pagerDutyKey = regexp.MustCompile(`^/[0-9A-Za-z]{32}$`)
)

// parse also takes the URLs of webhooks as their services hand them out. Any other keeps the scheme http or https.
func parse(text string) (*url.URL, error) {
	if strings.HasPrefix(text, "matrix:") {
		text = strings.ReplaceAll(text, "#", "%23") // It begins the alias of a room.
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" && u.Scheme != "pagerduty" && u.Scheme != "opsgenie" {
		return nil, errors.New("it is not a URL") // The error would quote it.
	}
	if u.Scheme != "https" && u.Scheme != teamsWorkflow {
		return u, nil
	}
	host, path := u.Hostname(), strings.Split(strings.Trim(u.Path, "/"), "/")
	switch last := len(path) - 1; {
	case host == "hooks.slack.com" && path[0] == "services":
		return &url.URL{Scheme: "slack", User: url.UserPassword("hook", strings.Join(path[1:], "-")), Host: "webhook"}, nil
	case discordHost.MatchString(host) && last >= 3 && path[last-2] == "webhooks":
		query := u.Query()
		query.Del("wait") // It is Discord's own, and the library would refuse it.
		return &url.URL{Scheme: "discord", User: url.User(path[last]), Host: path[last-1], RawQuery: query.Encode()}, nil
	case host == "chat.googleapis.com":
		u.Scheme = "googlechat"
	case host == "ntfy.sh" && last == 0 && u.RawQuery == "": // With a query, it may have a template for the JSON.
		u.Scheme = "ntfy"
	case strings.HasSuffix(host, teamsConnectors):
		u.Scheme = teamsWorkflow
		return new(teams.Service).GetConfigURLFromCustom(u)
	case strings.HasSuffix(host, ".logic.azure.com"), strings.HasSuffix(host, ".api.powerplatform.com"):
		u.Scheme = teamsWorkflow
	}
	return u, nil
}

// Scheme returns that of the service behind a URL, which is http or https if it is none that this package knows.
// It contacts nobody.
func Scheme(text string) (string, error) {
	u, err := parse(text)
	if err != nil {
		return "", errors.New(Redact(err.Error(), text))
	}
	s, known := services[u.Scheme]
	switch {
	case u.Scheme == "http" || u.Scheme == "https":
	case u.Scheme == teamsWorkflow:
		return "teams", nil
	case !known:
		return "", fmt.Errorf("it must start with https:// or with one of %s", strings.Join(slices.Sorted(maps.Keys(services)), ", "))
	case u.Scheme == "matrix":
		_, err = matrixOf(u)
	default:
		_, err = s.open(u)
	}
	if err != nil {
		return "", fmt.Errorf("it is not a URL for %s: %s", s.name, Redact(err.Error(), text))
	}
	return u.Scheme, nil
}

// open sets up the library's service.
func (s service) open(u *url.URL) (types.Service, error) {
	opened := s.new()
	pager, isPagerDuty := opened.(*pagerduty.Service)
	if !isPagerDuty || !pagerDutyKey.MatchString(u.Path) {
		return opened, opened.Initialize(u, nil)
	}
	// The library takes only hexadecimal keys, and PagerDuty any letters and digits.
	standIn := *u
	standIn.Path = "/" + strings.Repeat("0", 32)
	err := pager.Initialize(&standIn, nil)
	pager.Config.IntegrationKey = u.Path[1:]
	return pager, err
}

// recipientKeys are the options that list chats or rooms, by scheme.
var recipientKeys = map[string][]string{"telegram": {"chats", "channels"}, "matrix": {"rooms", "room"}}

// Split returns a URL for each chat or room that one names, so that each can be tried by itself.
func Split(text string) (urls []string) {
	u, err := parse(text)
	if err != nil {
		return []string{text}
	}
	query := u.Query()
	for key := range query {
		if slices.Contains(recipientKeys[u.Scheme], strings.ToLower(key)) {
			for recipient := range strings.SplitSeq(query.Get(key), ",") {
				if query.Set(key, recipient); recipient != "" {
					u.RawQuery = query.Encode()
					urls = append(urls, u.String())
				}
			}
			break
		}
	}
	if len(urls) == 0 {
		return []string{text}
	}
	return urls
}

// Redact returns a text as one short line, without any part of a URL that could be its secret.
func Redact(text, secretURL string) string {
	_, rest, _ := strings.Cut(secretURL, "://")
	if u, err := url.Parse(secretURL); err == nil && strings.ContainsAny(u.Host, ".:") {
		rest = strings.Replace(rest, u.Host, "", 1)
	}
	const shortestSecret = 5
	unescaped, _ := url.PathUnescape(rest)
	parts := strings.FieldsFunc(rest+"/"+unescaped, func(r rune) bool { return strings.ContainsRune("/?&=:@,-", r) })
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= shortestSecret {
			text = strings.ReplaceAll(text, part, "…")
		}
	}
	return cut(plaintext.Safe(strings.Join(strings.Fields(text), " ")), 300)
}
