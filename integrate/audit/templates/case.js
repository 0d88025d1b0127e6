// The panel for one case. Ids and details are users' text, so they only ever go into textContent.
(() => {
  const byId = (id) => document.getElementById(id);
  const panel = byId("case");
  let data; // Parsed at the first click, so that a large report opens at once.
  const make = (tag, className, ...children) => {
    const element = document.createElement(tag);
    element.className = className;
    element.append(...children);
    return element;
  };
  const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

  const withoutPrefix = (detail, route) => (detail.startsWith(`${route}: `) ? detail.slice(route.length + 2) : detail);

  const evidenceOf = (n) => data.kindsOf[n].map((kind, row) => {
    const [route, role, state, biallelic] = data.kinds[kind], detail = data.details[data.detailsOf[n][row]];
    const group = state !== "found" ? state : role === "support" ? "support" : "candidate";
    const alleles = { no: "one allele", unknown: "second allele unknown" }[biallelic];
    return { route, group, detail, tag: state === "found" && role === "inactivating" ? alleles : "" };
  });

  const verdict = (n, evidence) => {
    const routes = evidence.filter((row) => row.group === "explains").map((row) => row.route).join(", ");
    return {
      FP: routes ? `Explained by ${routes}.` : `Unexplained. ${data.advice[n]}`,
      FN: data.advice[n],
      TP: "The model and the label agree.",
      TN: routes ? `Has ${routes}, so the revised metrics count it as a false negative.` : "The model and the label agree.",
    }[data.outcome[n]];
  };

  const drawEvidence = (n, evidence) => {
    const titles = {
      explains: data.outcome[n] === "FP" ? "What explains it" : "Inactivating events", defines: "What defines the label",
      candidate: "Candidates", support: "Support", absent: "Ruled out", not_assessed: "Never assessed",
    };
    const section = byId("case-evidence");
    section.replaceChildren();
    for (const [group, title] of Object.entries(titles)) {
      const rows = evidence.filter((row) => row.group === group).map(({ route, tag, detail }) =>
        make("li", "", make("b", "", capital(route) + (tag ? ` (${tag})` : "")), " ", make("span", "", withoutPrefix(detail, route))));
      if (rows.length) section.append(make("h3", "", title), make("ul", `evidence ${group}`, ...rows));
    }
    const known = data.annotations.filter(([, values]) => values[n]);
    const pairs = known.flatMap(([name, values]) => [make("dt", "", name), make("dd", "", values[n])]);
    if (known.length) section.append(make("h3", "", "Annotations"), make("dl", "", ...pairs));
  };

  const drawPictures = (n) => {
    const slides = JSON.parse(byId(`pictures-${n}`)?.textContent ?? "[]"), section = byId("case-pictures");
    section.replaceChildren();
    panel.classList.toggle("pictured", slides.length > 0);
    for (const slide of slides) {
      for (const [kind, title] of Object.entries({ heatmap: "Heatmap", overview: "Slide", top_tiles: "Top tiles" })) {
        if (!slide[kind]) continue;
        const image = Object.assign(new Image(), { src: slide[kind], alt: title });
        const name = make("small", "", kind === "heatmap" ? slide.slide_id : "");
        section.append(make("div", kind, make("h3", "", `${title} `, name), image));
      }
    }
  };

  const open = (n) => {
    const evidence = evidenceOf(n), outcome = data.outcome[n];
    byId("case-name").replaceChildren(
      make("span", "", data.sample_id[n]), " ", make("span", `badge ${outcome}`, data.outcomeNames[outcome]));
    byId("case-facts").textContent = [
      data.patient_id[n] !== data.sample_id[n] && `Patient ${data.patient_id[n]}`,
      `Labelled ${data.label[n]}` + (data.reason[n] ? ` (${data.reason[n]})` : ""),
      `Called ${data.call[n]}, probability ${data.probability[n]}`,
      data.fold[n] && `Fold ${data.fold[n]}`,
    ].filter(Boolean).join(" · ");
    byId("case-verdict").textContent = verdict(n, evidence);
    byId("case-verdict").className = data.explained[n] === "yes" ? "explained" : "";
    drawEvidence(n, evidence);
    drawPictures(n);
    if (!panel.open) panel.showModal();
    panel.scrollTop = 0;
  };

  // Stepping follows the table that the case was opened from, as it is sorted and filtered, across its pages.
  let current = null;
  const step = (by) => {
    const grid = current.closest(".grid"), turn = grid.querySelector(`button[data-step="${by}"]`);
    const neighbour = by > 0 ? current.nextElementSibling : current.previousElementSibling;
    if (neighbour || turn.disabled) return neighbour?.click();
    turn.click();
    [...grid.querySelector("tbody").rows].at(by > 0 ? 0 : -1).click();
  };

  for (const grid of document.querySelectorAll(".clickable")) {
    grid.addEventListener("rowclick", (event) => {
      data ??= JSON.parse(byId("case-data").textContent);
      open(data.links[grid.id][event.detail]);
    });
    grid.querySelector("tbody").addEventListener("click", (event) => (current = event.target.closest("tr")));
  }
  byId("case-previous").onclick = () => step(-1);
  byId("case-next").onclick = () => step(1);
  panel.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") step(key === "ArrowLeft" ? -1 : 1);
  };
  byId("case-close").onclick = () => panel.close();
  panel.onclick = (event) => event.target === panel && panel.close();
})();
