// Sorts, filters and pages the table of trials. Only one page of rows is ever in the document.
const COMPARISONS = {
  "<=": (cell, value) => cell <= value,
  ">=": (cell, value) => cell >= value,
  "!=": (cell, value) => cell !== value,
  "<": (cell, value) => cell < value,
  ">": (cell, value) => cell > value,
  "=": (cell, value) => cell === value,
};

function asTyped(text) {
  return text !== "" && Number.isFinite(Number(text)) ? Number(text) : text.toLowerCase();
}

function condition(term, columns) {
  const [, name, sign, wanted] = term.match(/^(.+?)\s*(<=|>=|!=|<|>|=)\s*(.+)$/) ?? [];
  const column = columns.findIndex((each) => each.toLowerCase() === name?.toLowerCase());
  if (column >= 0) {
    const value = asTyped(wanted);
    return (row) => row[column] !== null && COMPARISONS[sign](asTyped(String(row[column])), value);
  }
  if (/^\d+$/.test(term)) return (row) => row[0] === Number(term);
  return (row) => row.some((cell) => typeof cell === "string" && cell.toLowerCase().includes(term.toLowerCase()));
}

function inOrder(column, direction) {
  return ({ [column]: first }, { [column]: second }) => {
    if (first === null || second === null) return (first === null) - (second === null);
    const areNumbers = typeof first === "number" && typeof second === "number";
    return direction * (areNumbers ? first - second : String(first).localeCompare(String(second)));
  };
}

function explore(box) {
  const { rows, page } = JSON.parse(box.dataset.trials);
  const headings = [...box.querySelectorAll("th")];
  const columns = headings.map((heading) => heading.textContent);
  const filter = box.querySelector("input");
  const [previous, next] = box.querySelectorAll(".controls button");
  let found = rows;
  let first = 0;

  function draw() {
    const lines = found.slice(first, first + page).map((row) => {
      const line = Object.assign(document.createElement("tr"), { className: row[1] === "winner" ? "bold" : "" });
      row.forEach((cell, at) => {
        Object.assign(line.insertCell(), { textContent: cell ?? "", className: headings[at].className });
      });
      return line;
    });
    box.querySelector("tbody").replaceChildren(...lines);
    const shown = `${first + 1} to ${first + lines.length} of ${found.length.toLocaleString("en")}`;
    box.querySelector("output").textContent = lines.length ? shown : "No trial matches";
    previous.disabled = first === 0;
    next.disabled = first + page >= found.length;
  }

  function search() {
    const terms = filter.value.split(",").map((term) => term.trim());
    const conditions = terms.filter(Boolean).map((term) => condition(term, columns));
    found = rows.filter((row) => conditions.every((holds) => holds(row)));
    first = 0;
    draw();
  }

  headings.forEach((heading, column) => {
    const sort = () => {
      const rising = heading.ariaSort !== "ascending";
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
      rows.sort(inOrder(column, rising ? 1 : -1));
      search();
    };
    heading.tabIndex = 0;
    heading.addEventListener("click", sort);
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
  });
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      first += page * Number(button.value);
      draw();
    });
  }
  filter.addEventListener("input", search);
  draw();
}

document.querySelectorAll(".trials").forEach(explore);
