package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// browser is a tab in a headless Chromium with a new profile.
type browser struct {
	t   *testing.T
	tab context.Context

	mu      sync.Mutex
	console []string
}

// newBrowser leaves the sandbox to chromedp, which turns it off only for root.
func newBrowser(t *testing.T) *browser {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testbed.Tool(t, "chromium")),
		chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.WindowSize(1280, 800),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
	)
	limited, cancelLimit := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancelLimit)
	chromium, closeChromium := chromedp.NewExecAllocator(limited, options...)
	t.Cleanup(closeChromium)
	tab, closeTab := chromedp.NewContext(chromium)
	t.Cleanup(closeTab)

	b := &browser{t: t, tab: tab}
	b.do(chromedp.Navigate("about:blank"))
	messages := chromedp.Console(tab)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, fmt.Sprint(message))
			b.mu.Unlock()
		}
	}()
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, steps...))
}

// evaluate returns the value of some JavaScript, as a string.
func (b *browser) evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err, expression)
	return value
}

// await waits until some JavaScript is true, also while a page is being left.
func (b *browser) await(condition string) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error {
		holds, err := chromedp.Run(b.tab, chromedp.Evaluate[bool]("document.readyState == 'complete' && ("+condition+")"))
		return expect(holds, "%s is not true (%v)", condition, err)
	})
}

// element returns the JavaScript for the first element that matches a selector and has some text in it.
func element(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q))", selector, text)
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.evaluate(element(selector, "") + ".textContent")
}

// click moves the mouse to an element's middle and clicks there, so it fails to reach one that is covered.
func (b *browser) click(element string) {
	b.t.Helper()
	middle := fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`, element)
	at, err := chromedp.Run(b.tab, chromedp.Evaluate[[]float64](middle))
	require.NoError(b.t, err, element)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// leave does something that leads to another address, and waits for that page.
func (b *browser) leave(act func()) {
	b.t.Helper()
	left := b.evaluate("location.href")
	act()
	b.await(fmt.Sprintf("location.href != %q", left))
}

func (b *browser) follow(selector, text string) {
	b.t.Helper()
	b.leave(func() { b.click(element(selector, text)) })
}

func (b *browser) messages() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.console)
}
