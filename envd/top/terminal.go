package top

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/uniseg"

	"homeostat/internal/text/moment"
)

func help() (lines []line) {
	for text := range strings.Lines(`Left, Right   One sample back or ahead
[ ]           Ten minutes
< >           An hour
{ }           A day
g             Go to a time, such as 03:12, yesterday 23:00 or 2h
i, I          The start of the incident before, or after
l             Live: follow the latest sample

Tab           The next pane
1 2 3 4       Overview, observables, services, processes
Up, Down      Scroll a pane; PgUp and PgDn too
s             Sort by strangeness, CPU, memory, I/O or name
/             Show only the names that hold some text; Esc shows all
q             Quit

CPU is in percent of one processor, and I/O in bytes a second.
N processes with the same command, user and service share a line.
Observables that are idle at zero are shown only by /.`) {
		lines = append(lines, line{text: strings.TrimSuffix(text, "\n")})
	}
	return lines
}

// prompt is a question on the last line.
type prompt struct {
	question string
	answer   []rune
	use      func(answer string) error
}

// Run shows the view in the terminal until the user quits or ctx ends, and leaves the terminal as it was.
func (v *View) Run(ctx context.Context, colour bool) error {
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return fmt.Errorf("cannot use this terminal: %w; set TERM, or print once with `envd top | cat`", err)
	}
	defer screen.Fini()
	for i, r := range []rune(bars + "±…") { // For a terminal that has only ASCII.
		screen.RegisterRuneFallback(r, "__.-=+*#~>"[i:i+1])
	}
	events := make(chan tcell.Event, 16)
	go screen.ChannelEvents(events, ctx.Done())
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		if len(events) == 0 { // Keys that have piled up are not each drawn.
			v.draw(ctx, screen, colour)
		}
		var err error
		select {
		case <-ticker.C:
			if v.live {
				err = v.follow(ctx)
			}
		case event := <-events:
			switch event := event.(type) {
			case nil, *tcell.EventError: // ctx has ended, or the terminal has gone.
				return nil
			case *tcell.EventResize:
				screen.Sync()
			case *tcell.EventKey:
				if event.Key() == tcell.KeyCtrlC || event.Rune() == 'q' && v.prompt == nil {
					return nil
				}
				_, height := screen.Size()
				err = v.press(ctx, event, height)
			}
		}
		if err != nil {
			v.message = err.Error()
		}
	}
}

func (v *View) draw(ctx context.Context, screen tcell.Screen, colour bool) {
	base := tcell.StyleDefault
	styles := [...]tcell.Style{plain: base, heading: base.Reverse(true), odd: base.Bold(true), grave: base.Bold(true)}
	if colour {
		styles[odd], styles[grave] = base.Foreground(tcell.ColorOlive), styles[grave].Foreground(tcell.ColorMaroon)
	}
	width, height := screen.Size()
	put := func(y int, l line) {
		screen.PutStrStyled(0, y, fit(strings.TrimRight(l.text, " "), width, false), styles[l.tone])
	}
	screen.Clear()
	for y, l := range v.body(ctx, width, height-1) {
		put(y, l)
	}
	footer := v.footer()
	put(height-1, footer)
	if screen.HideCursor(); v.prompt != nil {
		screen.ShowCursor(uniseg.StringWidth(footer.text), height-1)
	}
	screen.Show()
}

func (v *View) press(ctx context.Context, key *tcell.EventKey, height int) error {
	if v.message = ""; v.prompt != nil {
		return v.answer(key)
	}
	if v.pane == helpPane {
		v.pane = overview
		return nil
	}
	page := max(1, height-5)
	if rows, ok := map[tcell.Key]int{tcell.KeyUp: -1, tcell.KeyDown: 1, tcell.KeyPgUp: -page, tcell.KeyPgDn: page}[key.Key()]; ok {
		v.pane, v.scroll = max(v.pane, observablesPane), v.scroll+rows
	}
	switch key.Key() { //nolint:exhaustive // Other keys do nothing.
	case tcell.KeyLeft:
		return v.move(ctx, -time.Millisecond)
	case tcell.KeyRight:
		return v.move(ctx, time.Millisecond)
	case tcell.KeyTab:
		v.pane, v.scroll = (v.pane+1)%helpPane, 0
	case tcell.KeyEscape:
		v.filter = ""
	case tcell.KeyRune:
		return v.letter(ctx, key.Rune())
	}
	return nil
}

func (v *View) letter(ctx context.Context, r rune) error {
	const tenMinutes, day = 10 * time.Minute, 24 * time.Hour
	if by, ok := map[rune]time.Duration{'[': -tenMinutes, ']': tenMinutes, '<': -time.Hour, '>': time.Hour, '{': -day, '}': day}[r]; ok {
		return v.move(ctx, by)
	}
	switch r {
	case 'l':
		return v.follow(ctx)
	case 'i', 'I':
		return v.toIncident(ctx, r == 'i')
	case 'g':
		v.prompt = &prompt{question: "Go to (03:12, yesterday 23:00, 2h): ", use: func(answer string) error {
			t, err := moment.Parse(answer, v.now())
			if err != nil {
				return err
			}
			return v.goTo(ctx, t)
		}}
	case '/':
		v.prompt = &prompt{question: "Show only: ", use: func(answer string) error { v.filter, v.scroll = answer, 0; return nil }}
	case 's':
		v.order, v.scroll = (v.order+1)%orders, 0
	case '1', '2', '3', '4':
		v.pane, v.scroll = pane(r-'1'), 0
	case '?', 'h':
		v.pane = helpPane
	}
	return nil
}

func (v *View) answer(key *tcell.EventKey) error {
	switch p := v.prompt; key.Key() { //nolint:exhaustive // Other keys do nothing.
	case tcell.KeyEnter:
		v.prompt = nil
		return p.use(strings.TrimSpace(string(p.answer)))
	case tcell.KeyEscape:
		v.prompt = nil
	case tcell.KeyBackspace, tcell.KeyBackspace2:
		p.answer = p.answer[:max(0, len(p.answer)-1)]
	case tcell.KeyRune:
		p.answer = append(p.answer, key.Rune())
	}
	return nil
}
