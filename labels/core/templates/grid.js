// Sorting, filtering and paging. Only one page of rows is ever in the document, so long tables open at once.
for (const grid of document.querySelectorAll(".grid")) {
  const PAGE = 25, FEW_VALUES = 8, SHORT_TEXT = 32;
  const { columns, rows } = JSON.parse(document.getElementById(grid.id + "-data").textContent);
  const search = grid.querySelector("input"), body = grid.querySelector("tbody");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const order = rows.map((_, position) => position);
  const menus = new Map();
  let shown = order, page = 0;

  const draw = () => {
    body.replaceChildren();
    const first = page * PAGE, last = Math.min(first + PAGE, shown.length);
    for (const position of shown.slice(first, last)) {
      const row = body.insertRow();
      for (const value of rows[position]) {
        const cell = row.insertCell();
        const tiny = typeof value === "number" && value !== 0 && Math.abs(value) < 1e-3;
        cell.textContent = tiny ? value.toExponential(1) : value ?? "";
        cell.classList.toggle("short", cell.textContent.length <= SHORT_TEXT);
      }
      row.onclick = () => grid.dispatchEvent(new CustomEvent("rowclick", { detail: position }));
      row.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), row.click());
      if (grid.classList.contains("clickable")) row.tabIndex = 0;
    }
    grid.querySelector(".count").textContent = shown.length ? `${first + 1} to ${last} of ${shown.length}` : "No rows";
    const [previous, next] = grid.querySelectorAll("button");
    previous.disabled = first === 0;
    next.disabled = last === shown.length;
  };

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = [...menus].filter(([, menu]) => menu.selectedIndex > 0);
    shown = order.filter((position) => {
      const row = rows[position], text = words.length ? row.join(" ").toLowerCase() : "";
      return chosen.every(([n, menu]) => row[n] === menu.value) && words.every((word) => text.includes(word));
    });
    page = 0;
    draw();
  };

  const head = grid.querySelector("thead").insertRow();
  columns.forEach((name, n) => {
    const cell = head.appendChild(document.createElement("th"));
    cell.textContent = name;
    cell.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      order.sort((a, b) => {
        const [x, y] = [rows[a][n], rows[b][n]];
        if (x === null || y === null) return (x === null) - (y === null);
        return sign * (typeof x === "number" && typeof y === "number" ? x - y : collator.compare(x, y));
      });
      filter();
    };
    const values = [...new Set(rows.map((row) => row[n]))].filter((value) => value !== null && value !== "");
    const words = values.every((value) => typeof value === "string" && value.length <= SHORT_TEXT);
    if (words && values.length > 1 && values.length <= FEW_VALUES && values.length < rows.length && menus.size < 4) {
      const menu = document.createElement("select");
      menu.ariaLabel = name;
      menu.append(new Option(`${name}: all`), ...values.sort().map((value) => new Option(value, value)));
      menu.onchange = filter;
      grid.querySelector(".count").before(menu);
      menus.set(n, menu);
    }
  });

  search.oninput = filter;
  for (const button of grid.querySelectorAll("button")) {
    button.onclick = () => { page += Number(button.dataset.step); draw(); };
  }
  draw();
}
