package report_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/report"
	"llamasweep/receipts/views/serving"
)

// browse opens a report in headless Chromium, runs the body of a function in it,
// and decodes what that returns.
func browse(t *testing.T, r *results.Results, script string, answer any) {
	t.Helper()
	var chromium string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil && chromium == "" {
			chromium = path
		}
	}
	if chromium == "" {
		t.Fatal("this test needs chromium on PATH")
	}
	var page strings.Builder
	must(t, report.HTML(&page, r, r.Cases(), ""))
	page.WriteString(`<script>document.body.dataset.answer = JSON.stringify((() => { try {` + script + `} catch (e) { return String(e) } })())</script>`)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "report.html"), []byte(page.String()), 0o644))
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--window-size=500,800", "--dump-dom"}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, append(args, "file://"+filepath.Join(dir, "report.html"))...).Output()
	must(t, err)
	found := regexp.MustCompile(`<body data-answer="([^"]*)"`).FindSubmatch(dom)
	if found == nil {
		t.Fatal("the script did not run")
	}
	if text := html.UnescapeString(string(found[1])); json.Unmarshal([]byte(text), answer) != nil {
		t.Fatalf("the script gave %s", text)
	}
}

func TestAThousandCasesInABrowser(t *testing.T) {
	t.Parallel()
	var got struct {
		Rising, Falling []float64
		Contexts        []string
		BlankLast       bool
		Filtered        []string
		Count           string
		Light, Dark     string
		Spill, Dangling int
		Fetched         int
	}
	browse(t, load(t, night(t, 21, 1)), `
		const table = document.querySelector("#cases table"), heads = [...table.tHead.rows[0].cells];
		const head = name => heads.find(th => th.firstChild.textContent == name);
		const column = name => [...table.tBodies[0].rows].filter(tr => tr.offsetHeight).map(tr => tr.cells[head(name).cellIndex].textContent);
		const sorted = name => { head(name).click(); return column(name) };
		const got = {};
		got.rising = sorted("TTFT").filter(Boolean).map(Number);
		const falling = sorted("TTFT");
		got.falling = falling.filter(Boolean).map(Number);
		got.blankLast = falling.indexOf("") == got.falling.length;
		got.contexts = [...new Set(sorted("context"))];

		const input = document.querySelector("#cases input");
		input.value = "fork MTP=2 out_of n_cpu_moe=40";
		input.dispatchEvent(new Event("input"));
		got.filtered = [...new Set(["engine", "mtp", "outcome", "n_cpu_moe"].flatMap(column))];
		got.count = document.querySelector("#cases output").value;

		got.light = getComputedStyle(document.body).backgroundColor;
		document.getElementById("theme").click();
		got.dark = getComputedStyle(document.body).backgroundColor;

		document.body.style.width = "360px"; // a phone is narrower than any window
		got.spill = document.body.scrollWidth - 360;
		got.dangling = [...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length;
		got.fetched = document.querySelectorAll("[src], link").length + performance.getEntriesByType("resource").length;
		return got`, &got)

	slices.Reverse(got.Falling)
	if len(got.Rising) < 900 || !slices.IsSorted(got.Rising) || !slices.Equal(got.Rising, got.Falling) || !got.BlankLast {
		t.Errorf("sorting gave %v, then %v; blanks last: %v", got.Rising, got.Falling, got.BlankLast)
	}
	if !slices.Equal(got.Contexts, []string{"32k", "128k"}) {
		t.Errorf("contexts sort as %q", got.Contexts)
	}
	if !slices.Equal(got.Filtered, []string{"fork", "2", "out_of_memory", "40"}) || got.Count != "8 of 1008" {
		t.Errorf("the filter left %q: %s", got.Filtered, got.Count)
	}
	if got.Light != "rgb(255, 255, 255)" || got.Dark != "rgb(15, 19, 25)" {
		t.Errorf("the page is %s, then %s", got.Light, got.Dark)
	}
	if got.Spill > 0 || got.Dangling > 0 || got.Fetched > 0 {
		t.Errorf("%d pixels spill off a phone, %d links dangle, %d files are fetched", got.Spill, got.Dangling, got.Fetched)
	}
}

func TestWhatAReaderCanDoInABrowser(t *testing.T) {
	t.Parallel()
	var got struct {
		Counts                map[string]string
		Dots, Misnamed        int
		Drawn, Legend         []bool
		Copied, Said, Refused string
		Revealed, InView      bool
	}
	r := load(t, night(t, 2, 1))
	browse(t, r, `
		const one = selector => document.querySelector(selector), got = {counts: {}, dots: 0, misnamed: 0};
		const filter = (section, text) => {
			const input = one(section + " .search input");
			input.value = text;
			input.dispatchEvent(new Event("input"));
			return one(section + " output").value;
		};
		one("#cases tbody tr:last-child .remark").textContent = "broke its guard";
		for (const text of ["ubatch=2k", "kv = f16", "kv != f16 context>=128k", "vram<23000", "free VRAM < 0.1g", "ok", "bro", "ubtach=1", "vram<lots"]) {
			got.counts[text] = filter("#cases", text);
		}
		got.counts.depth = filter("#depth", "engine=fork decode 8k>0 mtp=2");

		for (const chart of document.querySelectorAll("#depth figure, #memory figure")) {
			chart.scrollIntoView();
			for (const dot of chart.querySelectorAll("circle")) {
				const box = dot.getBoundingClientRect();
				if (!box.width) continue;
				const at = {clientX: box.x + box.width / 2, clientY: box.y + box.height / 2, bubbles: true};
				document.elementFromPoint(at.clientX, at.clientY).dispatchEvent(new PointerEvent("pointermove", at));
				got.dots++;
				got.misnamed += !one("#tip").textContent.includes(dot.dataset.tip);
			}
		}

		const box = one("#depth td > input:not(:checked)"), name = box.nextElementSibling;
		const line = one('#depth g[data-case="' + name.hash.slice(3) + '"]');
		got.drawn = [], got.legend = [];
		for (let i = 0; i < 3; i++, box.click()) {
			got.drawn.push(line.querySelector("circle").getBoundingClientRect().width > 0);
			got.legend.push(one("#depth .legend").textContent.includes(name.textContent));
		}

		// As over plain http. No script may copy without a real click, so the test stands in for the clipboard.
		Object.defineProperty(navigator, "clipboard", {value: undefined});
		filter("#cases", "");
		one(".command button").click();
		got.refused = one(".command button").textContent;
		document.execCommand = command => { got.copied = String(getSelection()); return command == "copy" };
		document.getElementById("c-`+r.Cases()[5].ID+`").querySelector("button").click();
		got.said = one("#served button").textContent;

		filter("#cases", "out_of_memory");
		const link = one("#answer .card a"), row = one(link.hash), hidden = row.hidden;
		link.click();
		got.revealed = hidden && row.offsetHeight > 0;

		const frame = one("#cases .scroll");
		frame.scrollTo(400, 400);
		const edge = frame.getBoundingClientRect(), corner = frame.querySelector("th").getBoundingClientRect();
		got.inView = frame.scrollLeft > 0 && frame.scrollTop > 0 && corner.top == edge.top && row.cells[1].getBoundingClientRect().left >= edge.left;
		return got`, &got)

	count := func(keep func(*results.Case) bool) string {
		return fmt.Sprintf("%d of 96", len(r.Where(keep)))
	}
	uses := func(low, high float64) string {
		return count(func(c *results.Case) bool {
			peak := c.Usage().PeakVRAMMiB
			return peak != nil && low < *peak && *peak < high
		})
	}
	sound := r.Where((*results.Case).Sound)
	drafting := slices.DeleteFunc(slices.Clone(sound), func(c *results.Case) bool { return c.Engine != "fork" || results.AxisValue(c, "mtp") != "2" })
	for text, want := range map[string]string{
		"ubatch=2k": "48 of 96", "kv = f16": "48 of 96", "kv != f16 context>=128k": "24 of 96", "bro": "1 of 96",
		"vram<23000": uses(0, 23000), "free VRAM < 0.1g": uses(24576-102.4, 24577), "ok": count((*results.Case).Sound),
		"ubtach=1": "No column is called ubtach", "vram<lots": "lots is not a number", "depth": fmt.Sprintf("%d of %d", len(drafting), len(sound)),
	} {
		if got.Counts[text] != want || strings.HasPrefix(want, "0 ") {
			t.Errorf("the filter %q gives %q, want %q", text, got.Counts[text], want)
		}
	}
	if got.Dots < 100 || got.Misnamed > 0 {
		t.Errorf("%d of %d dots show another's figure", got.Misnamed, got.Dots)
	}
	if want := []bool{false, true, false}; !slices.Equal(got.Drawn, want) || !slices.Equal(got.Legend, want) {
		t.Errorf("ticking a case and unticking it: drawn %v, in the legend %v", got.Drawn, got.Legend)
	}
	if want := serving.Shell(results.ServiceOf(r.Cases()[5])); got.Copied != want || got.Said != "Copied" || !strings.Contains(got.Refused, "Ctrl-C") {
		t.Errorf("copied %q, want %q; the button says %q, and if refused %q", got.Copied, want, got.Said, got.Refused)
	}
	if !got.Revealed || !got.InView {
		t.Errorf("a link reveals its row: %v; headings and names stay in view: %v", got.Revealed, got.InView)
	}
}

func TestNamesStayTextInABrowser(t *testing.T) {
	t.Parallel()
	const name = `"'></title></pre></svg></script><b id=planted>&amp;{{.}}`
	var got struct {
		Planted  bool
		Title    string
		Sections []string
	}
	browse(t, everything(name).Results, `
		const title = document.querySelector("h1").textContent;
		return {planted: !!document.getElementById("planted"), title,
			sections: [...document.querySelectorAll("section")].filter(s => s.textContent.includes(title)).map(s => s.id)}`, &got)
	want := []string{"answer", "depth", "fit", "engines", "builds", "quality", "outside", "failures", "cases", "corrections", "provenance"}
	if got.Planted || got.Title != name || !slices.Equal(got.Sections, want) {
		t.Errorf("got %+v, want the name as text in %q", got, want)
	}
}
