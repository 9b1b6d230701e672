package board

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/internal/state/statedir"
)

const (
	path = "/v1/board"
	// pullTime is all that one peer can cost a run, however slowly it answers.
	pullTime = 15 * time.Second
)

// Show lets each trusted peer read the messages that are meant for it.
func Show(server *peer.Server, dirs statedir.Dirs, log func(message string)) {
	server.Handle("GET "+path, 0, func(w http.ResponseWriter, _ *http.Request, from identity.Peer) {
		messages, err := For(dirs, from, func(string) {}).Messages(time.Now()) // The next run tells of damage.
		if err != nil {
			log(err.Error())
			http.Error(w, "the board cannot be read; see the log of envagent serve", http.StatusInternalServerError)
			return
		}
		peer.WriteJSON(w, messages)
	})
}

// Pull reads what a peer's board has for this host.
func Pull(ctx context.Context, client *peer.Client) (Messages, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTime)
	defer cancel()
	var messages Messages
	if err := client.Call(ctx, http.MethodGet, path, nil, &messages, maxBoardBytes); err != nil {
		return Messages{}, err
	}
	if err := messages.check(); err != nil {
		return Messages{}, fmt.Errorf("the board of %s is not used: %w", client.Peer.Name, err)
	}
	return messages, nil
}
