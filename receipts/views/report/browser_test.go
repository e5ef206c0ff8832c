package report_test

import (
	"context"
	"encoding/json"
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
		Tip             string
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
		document.querySelector("#depth .s0 circle").dispatchEvent(new PointerEvent("pointerover", {bubbles: true}));
		got.tip = document.getElementById("tip").innerText;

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
	says(t, got.Tip, "tokens/s at 8k")
	if got.Spill > 0 || got.Dangling > 0 || got.Fetched > 0 {
		t.Errorf("%d pixels spill off a phone, %d links dangle, %d files are fetched", got.Spill, got.Dangling, got.Fetched)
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
