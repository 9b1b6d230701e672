package relay

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/format"
)

// matrix is an account on a homeserver, from the library's form of URL. The library's own requests
// are those of an old version of the protocol, which of today's servers only some accept.
type matrix struct {
	api string
	// secret is an access token if there is no user, and otherwise a password.
	user, secret string
	// rooms are IDs and aliases.
	rooms []string
}

func matrixOf(u *url.URL) (matrix, error) {
	scheme, account := "https", matrix{user: u.User.Username()}
	account.secret, _ = u.User.Password()
	for key, values := range u.Query() {
		switch strings.ToLower(key) {
		case "rooms", "room":
			for room := range strings.SplitSeq(values[0], ",") {
				if room == "" {
					return account, errors.New("a room's name is empty")
				}
				account.rooms = append(account.rooms, either(room[0] == '!' || room[0] == '#', "", "#")+room)
			}
		case "disabletls":
			plain, _ := format.ParseBool(values[0], false)
			scheme = either(plain, "http", "https")
		default:
			return account, errors.New("its options are rooms and disableTLS")
		}
	}
	if len(account.rooms) == 0 {
		return account, errors.New("name a room with ?rooms=")
	}
	account.api = scheme + "://" + u.Host + "/_matrix/client/v3/"
	return account, nil
}

func sendToMatrix(u *url.URL, m Message) error {
	account, err := matrixOf(u)
	if err != nil {
		return err
	}
	var reply struct {
		Token string `json:"access_token"`
		Room  string `json:"room_id"`
	}
	if account.user != "" {
		// Without an ID of its own, each login would leave one more device in the account.
		device := sha256.Sum256(fmt.Append(nil, m.Host, account.rooms))
		if err := call(http.MethodPost, account.api+"login", "", object{
			"type": "m.login.password", "identifier": object{"type": "m.id.user", "user": account.user},
			"password": account.secret, "device_id": fmt.Sprintf("homeostat-%x", device[:4]),
		}, &reply); err != nil {
			return err
		}
	}
	bearer := "Bearer " + cmp.Or(reply.Token, account.secret, m.Token)
	text, _ := untitled(m)
	for _, name := range account.rooms { // Joining accepts an invitation, resolves an alias, and is harmless to repeat.
		if err := call(http.MethodPost, account.api+"join/"+url.PathEscape(name), bearer, object{}, &reply); err != nil {
			return err
		}
		room := reply.Room
		// The server shows a transaction once, however often it is tried. An empty m.mentions notifies nobody by name.
		transaction := sha256.Sum256(fmt.Append(nil, m.Host, " ", m.ID, " ", room))
		address := fmt.Sprintf("%srooms/%s/send/m.room.message/%x", account.api, url.PathEscape(room), transaction[:12])
		if err := call(http.MethodPut, address, bearer, object{"msgtype": "m.text", "body": text, "m.mentions": object{}}, nil); err != nil {
			return err
		}
	}
	return nil
}
