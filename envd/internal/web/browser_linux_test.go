package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, link string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.NeedProgram(t, "chromium")),
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU, chromedp.WindowSize(1200, 700), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.Navigate(link))
	b.eval(`window.$ = s => document.querySelector(s); window.faults = [];
		for (const kind of ['error', 'unhandledrejection', 'securitypolicyviolation'])
			addEventListener(kind, e => faults.push(kind + ' ' + (e.message ?? e.reason ?? e.violatedDirective)))`)
	t.Cleanup(func() {
		assert.Empty(t, b.eval("faults.join()"))
		assert.Empty(t, b.eval("performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(location.origin)).join()"))
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns the value of a script as text.
func (b browser) eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("String(eval(%q))", script)))
	require.NoError(b.t, err, script)
	return text
}

func (b browser) await(condition string) {
	b.t.Helper()
	testenv.Eventually(b.t, condition, func() bool { return b.eval("!!("+condition+")") == "true" })
}

func (b browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$(%q)?.textContent.includes(%q)", selector, text))
}

// follow opens a link as the keyboard does.
func (b browser) follow(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$(%q)", selector))
	b.eval(fmt.Sprintf("$(%q).focus()", selector))
	b.do(chromedp.KeyEvent(kb.Enter))
}

// centre scrolls to an element, and returns where its middle then is.
func (b browser) centre(selector string) (x, y float64) {
	_, err := fmt.Sscan(b.eval(fmt.Sprintf(`const e = $(%q); e.scrollIntoView({block: 'center'});
		const r = e.getBoundingClientRect(); (r.x + r.width / 2) + ' ' + (r.y + r.height / 2)`, selector)), &x, &y)
	require.NoError(b.t, err)
	return x, y
}

func TestThePageFollowsALiveDaemon(t *testing.T) {
	t.Parallel()
	const name = "<img src=x><b>"
	program := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.Symlink(testenv.NeedProgram(t, "sleep"), program))
	for range 50 {
		start(t, nil, program, "300")
	}
	own := map[bool]string{true: "rootprocs", false: "otherprocs"}[os.Geteuid() == 0]
	h := newHost(t, fmt.Sprintf("listen = %q\n[observable.%s]\nlimit_above = 40", freeAddress(t), own))
	began := time.Now().Add(-time.Minute)
	daemon := h.run(nil)
	b := openBrowser(t, daemon.link())
	require.NoError(t, repairs.Publish(statedir.Under(h.state).Run, began, []repairs.Repair{{Time: began, Run: began, What: name, Rule: "site.cf:7"}}))

	b.awaitText("#odd", "Past its limit")
	b.follow(".card[data-key=" + own + "] > a")
	b.awaitText("#evidence", name)
	b.awaitText("#repairs", name)
	assert.Equal(t, "null", b.eval("$('main img, main b')"), "a process's name must stay text")

	b.follow(".back")
	b.await("$('input') && $('.spark path')")
	b.eval("$('input').focus()")
	b.do(chromedp.KeyEvent("e"))
	b.eval("$('input').scrollIntoView({block: 'center'}); window.seen = $('time').dateTime; window.typed = $('input')")
	b.await("$('time').dateTime !== seen")
	assert.Equal(t, "true e true", b.eval("[document.activeElement === typed, typed.value, scrollY > 0].join(' ')"), "a refresh must keep the reader's place")

	daemon.stop()
	b.awaitText("#trouble", "cannot be reached")
	b.await("$('.tile')")
	h.run(nil)
	b.await("!$('#trouble').textContent")
}

func showsTheFlood(t *testing.T, link string) {
	b := openBrowser(t, link)
	b.awaitText("h1", "odd now")
	b.awaitText("header", "Simulated")
	b.await("document.querySelectorAll('.episodes li').length >= 4")

	b.awaitText("#services tr[data-key=php_fpm]", "svc_")
	b.follow("#services tr[data-key=php_fpm] a")
	b.await("$('.tile[data-key=svc_cpu_php_fpm] .spark path')")
	b.follow(".back")

	b.follow(".tile[data-key=wwws_in]")
	b.await("$('#week path.values')?.getAttribute('d') && $('#week path.band').getAttribute('d')")
	assert.Regexp(t, "Mon.*Tue.*Wed.*Thu.*Fri.*Sat.*Sun", b.eval("$('#week svg').textContent"))
	x, y := b.centre("#week time-chart")
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	b.awaitText("#week .readout", "Thu")
	b.do(chromedp.MouseEvent("mouseMoved", 0, 0))
	b.eval("$('#recent time-chart').focus()")
	b.do(chromedp.KeyEvent(kb.End))
	b.await("Number($('#recent .readout strong')?.textContent) > 300")

	b.do(chromedp.KeyEvent(kb.Escape), chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.await("innerWidth === 360 && !$('#recent .readout').textContent")
	b.do(chromedp.TapXY(b.centre("#recent time-chart")))
	b.awaitText("#recent .readout", "Expected")
	b.follow(".what > a")
	b.awaitText("#evidence", "203.0.113.66")
	assert.Equal(t, "360", b.eval("document.documentElement.scrollWidth"), "a phone must not scroll sideways")
}
