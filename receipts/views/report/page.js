"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

document.getElementById("theme").onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};

for (const button of all(".command button")) {
  button.onclick = async () => {
    const command = button.nextElementSibling;
    getSelection().selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  };
}

const tip = document.getElementById("tip");
document.addEventListener("pointerover", event => {
  const words = event.target.closest("[data-tip]")?.dataset.tip;
  tip.hidden = !words;
  if (!words) return;
  tip.textContent = words;
  tip.style.left = "0";
  tip.style.left = Math.max(4, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)) + "px";
  tip.style.top = Math.max(4, event.clientY - tip.offsetHeight - 12) + "px";
});
document.addEventListener("scroll", () => { tip.hidden = true; }, true);

for (const frame of all(".searchable")) {
  const heads = all("th", frame), body = frame.querySelector("tbody"), rows = [...body.rows];
  const [input, count] = frame.previousElementSibling.children;
  const names = heads.map(head => head.firstChild.textContent.toLowerCase());
  const words = new Map(rows.map(row => [row, [...row.cells].map(cell => cell.textContent.toLowerCase())]));

  // NAME=VALUE matches that column exactly; any other word matches anywhere.
  const matches = (texts, term) => {
    const column = names.findIndex(name => term.startsWith(name + "="));
    return column < 0 ? texts.some(text => text.includes(term)) : names[column] + "=" + texts[column] === term;
  };
  input.oninput = () => {
    const terms = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) row.hidden = !terms.every(term => matches(words.get(row), term));
    count.value = `${rows.filter(row => !row.hidden).length} of ${rows.length}`;
  };
  input.oninput();

  // Blank cells are unknown, so they go last in either direction.
  const collator = new Intl.Collator("en", {numeric: true});
  heads.forEach((head, column) => {
    head.tabIndex = 0;
    head.onkeydown = event => { if (event.key === "Enter") head.click(); };
    head.onclick = () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map(row => ({row, text: words.get(row)[column], n: row.cells[column].dataset.n}));
      keyed.sort((a, b) => !a.text - !b.text || sign * (a.n && b.n ? a.n - b.n : collator.compare(a.text, b.text)));
      body.replaceChildren(...keyed.map(entry => entry.row));
    };
  });
}
