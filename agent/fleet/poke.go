package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/poke"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

// maxPokeTime is the longest that a request to a peer may take.
const maxPokeTime = time.Hour

// PokeOptions say whom to poke.
type PokeOptions struct {
	Dirs statedir.Dirs
	// Hosts are names or fingerprints of trusted peers. All stands for every one that has an address.
	Hosts []string
	All   bool
	// Classes are set in the runs. A host that does not allow one of them refuses the poke.
	Classes []string
	// Parallel is how many hosts are asked at once, and Timeout how long each is waited for.
	Parallel int
	Timeout  time.Duration
	// Done, unless nil, is told of each host as it ends, one at a time.
	Done func(Poked)
}

// Poked is what one host answered.
type Poked struct {
	Host string `json:"host"`
	// Error says why there is no outcome.
	Error string `json:"error,omitempty"`
	poke.Outcome
}

// Poke asks hosts to run their own policies now, and returns their answers in the order asked. If the
// error is not nil, no host was asked; it matches ErrBadRequest if the options are at fault.
func Poke(ctx context.Context, o PokeOptions) ([]Poked, error) {
	if o.Parallel < 1 || o.Timeout <= 0 || o.Timeout > maxPokeTime {
		return nil, badRequest(errors.New("--parallel must be 1 or more, and --timeout above 0 and at most 1h"))
	}
	clients, err := o.clients()
	if err != nil {
		return nil, err
	}
	answers := make([]Poked, len(clients))
	var asking sync.WaitGroup
	var telling sync.Mutex
	places := make(chan struct{}, o.Parallel)
	for i, client := range clients {
		places <- struct{}{}
		asking.Go(func() {
			answers[i] = o.ask(ctx, client)
			<-places
			telling.Lock()
			defer telling.Unlock()
			if o.Done != nil {
				o.Done(answers[i])
			}
		})
	}
	asking.Wait()
	return answers, nil
}

// clients has one for each host, however often it is named.
func (o PokeOptions) clients() (clients []*peer.Client, err error) {
	words := slices.Clone(o.Hosts)
	if o.All {
		peers, err := identity.Open(o.Dirs).Trusted()
		if err != nil {
			return nil, err
		}
		for _, p := range peers {
			if p.Address != "" {
				words = append(words, p.Name)
			}
		}
	}
	if len(words) == 0 {
		return nil, badRequest(errors.New("there is no host to poke; name peers that have an address in envagent key list"))
	}
	taken := map[identity.Fingerprint]bool{}
	for _, word := range words {
		client, err := peer.Dial(o.Dirs, word)
		if err != nil {
			return nil, badRequest(err)
		}
		if !taken[client.Peer.Fingerprint] {
			clients, taken[client.Peer.Fingerprint] = append(clients, client), true
		}
	}
	return clients, nil
}

func (o PokeOptions) ask(ctx context.Context, client *peer.Client) Poked {
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	client.IdleTimeout = 2 * o.Timeout // A host says nothing until its run has ended.
	outcome, err := poke.Send(ctx, client, o.Classes)
	answer := Poked{Host: client.Peer.Name, Outcome: outcome}
	switch {
	case err == nil:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		answer.Error = fmt.Sprintf("no answer within %s; a run that has begun goes on", units.FormatDuration(o.Timeout))
	default:
		answer.Error = err.Error()
	}
	return answer
}
