package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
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
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.load(chromedp.Navigate(link))
	t.Cleanup(b.check)
	return b
}

// tab opens another in the same browser.
func (b browser) tab(link string) browser {
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	other := browser{b.t, ctx}
	other.load(chromedp.Navigate(link))
	return other
}

func (b browser) load(step chromedp.Action[chromedp.Void]) {
	b.do(step)
	b.eval(`window.$ = s => document.querySelector(s); window.all = s => [...document.querySelectorAll(s)]; window.faults = [];
		for (const kind of ['error', 'unhandledrejection', 'securitypolicyviolation'])
			addEventListener(kind, e => faults.push(kind + ' ' + (e.message ?? e.reason ?? e.violatedDirective)))`)
}

func (b browser) check() {
	assert.Empty(b.t, b.eval("faults.join()"))
	assert.Empty(b.t, b.eval("performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(location.origin)).join()"))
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
	b.await("$('main input') && $('.spark path')")
	b.eval("$('main input').focus()")
	b.do(chromedp.KeyEvent("e"))
	b.eval("$('main input').scrollIntoView({block: 'center'}); window.seen = $('time').dateTime; window.typed = $('main input')")
	b.await("$('time').dateTime !== seen")
	assert.Equal(t, "true e true", b.eval("[document.activeElement === typed, typed.value, scrollY > 0].join(' ')"), "a refresh must keep the reader's place")

	address := b.eval("location.href")
	assert.Regexp(t, `^http://[\d.:]+/#/\?filter=e$`, address, "the address holds the view, and not the token")
	b.tab(address).await("$('main input')?.value === 'e' && $('.tile')")
	passedOn := b.tab(strings.Replace(address, "127.0.0.1", "localhost", 1)) // Another origin has never seen the link.
	passedOn.awaitText("main", "envd link")
	passedOn.eval("$('#link').focus()")
	passedOn.do(chromedp.KeyEvent(daemon.link()))
	passedOn.await("$('main input')?.value === 'e' && $('.tile')")
	assert.NotContains(t, passedOn.eval("JSON.stringify(localStorage)"), passedOn.eval("sessionStorage.token"))

	daemon.stop()
	passedOn.awaitText("#trouble", "cannot be reached")
	passedOn.awaitText("#trouble", "envd link")
	passedOn.await("$('.tile')")
	h.run(nil)
	passedOn.await("!$('#trouble').textContent")
}

func showsTheFlood(t *testing.T, link string) {
	b := openBrowser(t, link)
	b.awaitText("h1", "in trouble")
	b.awaitText("#cause", "wwws_in")
	b.await("$('.card').dataset.key.includes('wwws_in')")
	b.awaitText("header", "Simulated")
	b.await("document.querySelectorAll('.episodes li').length >= 4")

	b.awaitText("#services tr[data-key=php_fpm]", "svc_")
	b.follow("#services tr[data-key=php_fpm] a")
	b.await("$('.tile[data-key=svc_cpu_php_fpm] .spark path')")
	b.awaitText("#processes tbody", "far above its usual")
	assert.Equal(t, "php-fpm", b.eval("all('#processes tbody code').map(e => e.textContent)"), "a service's page has its own processes")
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
	b.await("$('#week .cursor circle')")
	assert.Regexp(t, `\d:\d\d to \d\d:\d\d.*Mean`, b.eval("$('#recent .readout').textContent"))
	step := "$('#recent time-chart').chart.points.length - $('#recent time-chart').chart.points.findIndex(p => p[0] === seen)"
	b.eval("const c = $('#recent time-chart'), point = c.point; c.point = (t, leads) => point.call(c, window.seen = t, leads)")
	b.do(chromedp.KeyEvent(kb.End), chromedp.KeyEvent(kb.ArrowLeft))
	assert.Contains(t, []string{"2", "3"}, b.eval(step), "an arrow moves by one point, and one more may have come")

	b.do(chromedp.KeyEvent(kb.Escape), chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.await("innerWidth === 360 && !$('#recent .readout').textContent")
	b.do(chromedp.TapXY(b.centre("#recent time-chart")))
	b.awaitText("#recent .readout", "Expected")
	b.follow(".what > a")
	b.awaitText("#evidence", "203.0.113.66")
	assert.Equal(t, "360", b.eval("document.documentElement.scrollWidth"), "a phone must not scroll sideways")
	b.follow(".back")
	b.await("$('#ranking tbody tr') && $('#processes tbody tr')")
	assert.Equal(t, "0", b.eval("all('.table').filter(e => e.scrollWidth > e.clientWidth).length"), "nor must a table")
}

// looksBack follows the oldest incident, which is weeks old, and compares the page with the commands.
func looksBack(t *testing.T, link string, envd func(args ...string) string) {
	b := openBrowser(t, link)
	b.await("$('#incidents li')")
	b.eval("all('#incidents .what > a').at(-1).click()")
	b.await("all('#charts time-chart').length > 1 && $('#charts path.band')?.getAttribute('d')")
	id := b.eval("location.hash.split('/')[2]")
	text := envd("show", id)
	headlines := strings.Split(b.eval("all('#charts h3').map(e => e.textContent).join('|')"), "|")
	assert.Regexp(t, "(?s)"+regexp.QuoteMeta(headlines[0])+".*"+regexp.QuoteMeta(headlines[1]), text, "the order of cause is that of the command")
	assert.Equal(t, "1", b.eval("new Set(all('#charts rect.mark').map(e => e.getAttribute('x'))).size"), "the charts are aligned")
	assert.Equal(t, "true", b.eval("Date.parse($('time').dateTime) - $('time-chart').chart.to > 14 * 864e5"))
	assert.Equal(t, "true", b.eval(`const {points, band} = $('time-chart').chart, at = new Map(band.map(row => [row[0], row]));
		points.some(([t, v]) => at.has(t) && Math.abs(v - at.get(t)[1]) > 3 * Math.max(at.get(t)[2], at.get(t)[3]))`), "it lies outside the band of its time")
	x, y := b.centre("time-chart")
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	b.await("new Set(all('.cursor line').map(e => e.getAttribute('x1'))).size === 1 && all('.cursor line').length === all('time-chart').length")

	b.follow(".facts div:nth-child(2) a")
	b.awaitText("h1", "was in trouble")
	b.await("$('#processes tbody tr') && $('#ranking tbody tr') && $('#strip time-chart')")
	then := b.eval("$('#then').textContent")
	var top struct{ Processes []struct{ Command string } }
	require.NoError(t, json.Unmarshal([]byte(envd("top", "--json", "--at", b.parameter("at"))), &top))
	assert.Equal(t, top.Processes[0].Command, b.eval("$('#processes tbody code').textContent"))

	b.follow("button[name=previous]")
	b.await(fmt.Sprintf("$('#then').textContent !== %q", then))
	b.follow("button[name=next]")
	b.awaitText("#then", then)

	x, y = b.centre("#strip time-chart")
	b.do(chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft), chromedp.MouseEvent("mouseMoved", 1190, y, chromedp.ButtonLeft),
		chromedp.MouseEvent("mouseReleased", 1190, y, chromedp.ButtonLeft))
	b.await("location.hash.includes('from=')")
	b.check()
	b.load(chromedp.Reload())
	b.await("$('#ranking tbody tr')")
	var span struct{ Unusual []struct{ Name string } }
	at, err := time.Parse(time.RFC3339, b.parameter("at"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(envd("show", "--json", "--from", b.parameter("from"), "--to", at.Add(time.Second).Format(time.RFC3339))), &span))
	var ranked []string
	for _, u := range span.Unusual {
		ranked = append(ranked, u.Name)
	}
	assert.Equal(t, strings.Join(ranked, ","), b.eval("all('#ranking tbody tr').map(e => e.dataset.key)"))
	b.eval("history.back()")
	b.await("!location.hash.includes('from=')")
	b.follow("button[name=now]")
	b.await("!$('#then')")
	b.follow("button[name=earlier]")
	b.await("$('#then')")
	b.eval("const field = $('#times input'); field.value = '2999-01-01T00:00:00'; field.dispatchEvent(new Event('change', {bubbles: true}))")
	b.await("!$('#then')")
}

// crossesAChangeOfClocks visits a Sunday on which 02:00 in the zone AAA became 03:00 in BBB.
func crossesAChangeOfClocks(t *testing.T, link string, change time.Time) {
	b := openBrowser(t, link+"#/observable/wwws_in")
	b.await("$('#times input')")
	b.eval(fmt.Sprintf("const field = $('#times input'); field.value = '%sT03:00:00'; field.dispatchEvent(new Event('change', {bubbles: true}))", change.Format(time.DateOnly)))
	b.awaitText("#week", "That week")
	assert.Equal(t, change.Format(time.RFC3339), b.parameter("at"))
	b.await("($('#week time-chart')?.chart.to - $('#week time-chart')?.chart.from) / 36e5 === 167")
	assert.Regexp(t, "Mon.*Tue.*Wed.*Thu.*Fri.*Sat.*Sun", b.eval("$('#week svg').textContent"))
	b.follow("button[name=previous]")
	b.await(`/ 01:[45]\d:\d\d AAA/.test($('#then').textContent) && $('#times input').value.includes('T01:')`)
	b.eval(fmt.Sprintf("location.hash = '#/observable/wwws_in?span=6h&at=%s'", change.Add(2*time.Hour).Format(time.RFC3339)))
	b.await("/01:00.*03:00/.test($('#recent svg').textContent) && !$('#recent svg').textContent.includes('02:')")
}

// parameter returns one from the view's address.
func (b browser) parameter(name string) string {
	return b.eval(fmt.Sprintf("new URLSearchParams(location.hash.split('?')[1]).get(%q)", name))
}
