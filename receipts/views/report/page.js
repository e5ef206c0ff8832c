"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

document.getElementById("theme").onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};

// navigator.clipboard exists only over https, and reports are often served over plain http.
function copy(button) {
  getSelection().selectAllChildren(button.nextElementSibling);
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected: press Ctrl-C";
}
const served = document.getElementById("served");
document.addEventListener("click", ({target}) => {
  if (target.matches(".command button")) copy(target);
  if (!target.matches("button[data-command]")) return;
  const [title, button, command, notes] = served.children;
  title.textContent = target.closest("tr").querySelector(".label").textContent;
  command.textContent = target.dataset.command;
  notes.textContent = target.dataset.notes;
  served.showPopover();
  copy(button);
});

// The marks that a pointer means: the nearest, and those that it cannot tell from that one.
function marksAt(chart, {clientX, clientY}) {
  const reach = 24, blur = 1.5; // pixels
  const near = all("circle", chart).map(mark => {
    const box = mark.getBoundingClientRect();
    return {mark, distance: box.width ? Math.hypot(box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY) : Infinity};
  }).filter(({distance}) => distance <= reach).sort((a, b) => a.distance - b.distance);
  return near.filter(({distance}) => distance <= near[0].distance + blur).map(({mark}) => mark);
}
const tip = document.getElementById("tip");
let pointed = [];
function point(event) {
  const chart = event.target.closest("figure"), most = 4;
  for (const mark of pointed) mark.classList.remove("pointed");
  pointed = chart ? marksAt(chart, event) : all("[data-tip]:hover");
  for (const mark of pointed) mark.classList.add("pointed");
  const words = [...new Set(pointed.map(mark => mark.dataset.tip))];
  tip.hidden = !words.length;
  if (tip.hidden) return;
  if (words.length > most) words.splice(most, Infinity, `and ${words.length - most} more here`);
  tip.textContent = words.join("\n\n");
  tip.style.left = "0";
  tip.style.left = Math.max(4, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)) + "px";
  const above = event.clientY - tip.offsetHeight - 12;
  tip.style.top = (above > 4 ? above : event.clientY + 20) + "px";
}
document.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point);
document.addEventListener("scroll", () => { tip.hidden = true; }, true);

// A ticked case gets the colour that is least in use, in the charts and the legend above its table.
const colours = ["s0", "s1", "s2", "s3", "s4", "s5"];
for (const box of all("#depth td > input")) {
  const link = box.nextElementSibling, id = link.hash.slice("#c-".length);
  const legend = (box.closest("details") ?? box.closest(".block")).previousElementSibling.querySelector(".legend");
  const own = root => all("[data-case]", root).filter(element => element.dataset.case === id);
  let entry = box.checked && own(legend)[0];
  if (entry) box.className = entry.className;
  box.onchange = () => {
    const uses = colour => all("." + colour, legend).length;
    entry ||= Object.assign(document.createElement("li"), {textContent: link.textContent});
    entry.remove();
    if (box.checked) {
      if (entry.className !== "base") entry.className = colours.reduce((best, colour) => uses(colour) < uses(best) ? colour : best);
      legend.insertBefore(entry, legend.querySelector(".rest"));
    }
    box.className = entry.className;
    for (const line of own(legend.parentElement.querySelector(".charts"))) {
      line.setAttribute("class", box.checked ? entry.className : "rest off");
      line.parentNode.append(line); // on top
    }
  };
}

// A number may end in k, as in the sweep file, or in g for the GiB of a column in MiB.
function toNumber(text) {
  const [, digits, times] = text.match(/^([-+]?[\d.]+)(k|g|gib)?(?:mib|%)?$/) ?? [];
  return times ? digits * 1024 : Number(digits);
}
const namesOf = table => all("th", table).map(head => head.firstChild.textContent.toLowerCase());
const textsOf = row => [...row.cells].map(cell => [...cell.childNodes].map(node => node.textContent).join(" ").trim().toLowerCase());
const caseRow = link => link && document.getElementById(link.hash.slice(1));
const escaped = text => text.replace(/[^\w ]/g, "\\$&").replace(/ /g, "[ _]");
const orders = {"<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b};

// parseFilter turns a filter into tests of a row's texts, by column. NAME=VALUE and its kin compare
// one column. Any other word must start a word in some column. It throws a message for people.
function parseFilter(text, names) {
  const known = [...names].sort((a, b) => b.length - a.length).map(escaped).join("|");
  const term = new RegExp(`(${known}|[^\\s<>=!]+)\\s*([<>=!]=|[<>=])\\s*(\\S*)|\\S+`, "g");
  return [...text.toLowerCase().matchAll(term)].map(([word, written, sign, value]) => {
    if (!sign) {
      const start = new RegExp("(?<![a-z0-9])" + escaped(word));
      return texts => [...texts.values()].some(text => start.test(text));
    }
    const name = [written, written.replaceAll("_", " ")].find(name => names.has(name)), wanted = toNumber(value);
    if (!name) throw `No column is called ${written}`;
    if (!value) return () => true; // it is still being typed
    if (orders[sign] && isNaN(wanted)) throw `${value} is not a number`;
    return texts => {
      const own = texts.get(name) ?? "";
      return orders[sign]?.(toNumber(own), wanted) ?? (own === value || toNumber(own) === wanted) === (sign !== "!=");
    };
  });
}

// A link to a case's row first clears a filter that hides it.
function reveal(row) {
  if (!row?.hidden) return;
  const input = row.closest(".searchable").previousElementSibling.firstElementChild;
  input.value = "";
  input.oninput();
  row.scrollIntoView();
}
document.addEventListener("click", ({target}) => reveal(caseRow(target.closest("a"))));
addEventListener("hashchange", () => reveal(caseRow(location)));

for (const frame of all(".searchable")) {
  const heads = all("th", frame), body = frame.querySelector("tbody"), rows = [...body.rows];
  const [input, count] = frame.previousElementSibling.children;

  // A row that links to a case also has the columns of that case's row, such as its axes.
  let texts;
  const columns = row => { const own = textsOf(row); return namesOf(row.closest("table").tHead).map((name, i) => [name, own[i]]); };
  const read = row => new Map([caseRow(row.querySelector("a")), row].filter(Boolean).flatMap(columns));
  count.value = `${rows.length} of ${rows.length}`;
  input.oninput = () => {
    texts ??= rows.map(read);
    try {
      const tests = parseFilter(input.value, new Set(texts[0].keys()));
      rows.forEach((row, i) => { row.hidden = !tests.every(test => test(texts[i])); });
      count.value = `${rows.filter(row => !row.hidden).length} of ${rows.length}`;
    } catch (message) {
      count.value = message;
    }
  };
  if (input.value) input.oninput(); // a browser restores it on reloading

  // Blank cells are unknown, so they go last in either direction.
  const collator = new Intl.Collator("en", {numeric: true});
  heads.forEach((head, column) => {
    head.tabIndex = 0;
    head.onkeydown = event => { if (event.key === "Enter") head.click(); };
    head.onclick = () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map(row => ({row, text: row.cells[column].textContent, n: row.cells[column].dataset.n}));
      keyed.sort((a, b) => !a.text - !b.text || sign * (a.n && b.n ? a.n - b.n : collator.compare(a.text, b.text)));
      body.replaceChildren(...keyed.map(entry => entry.row));
    };
  });
}
