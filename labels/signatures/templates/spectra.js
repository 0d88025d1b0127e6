// Drawn in the browser, so that a report on ten thousand tumours holds numbers and not pictures.
(() => {
  const data = JSON.parse(document.getElementById("spectra-data").textContent);
  const byId = (id) => document.getElementById(id);
  const LEFT = 60, WIDTH = 1030, INK = "#1c2530", MOST_ACTIVITIES = 10;
  const totals = data.counts.map((row) => row.reduce((sum, count) => sum + count, 0));
  const share = (values, tumour, signature) => values[tumour][signature] / data.scale;
  const rounded = (value, digits = 1) => value.toLocaleString("en", { maximumFractionDigits: digits });

  const add = (parent, tag, attributes, text = "") => {
    const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };

  // Draws an axis from 0 to a round number at or above `most`, and returns its scale.
  const axis = (chart, most, top, bottom, title) => {
    const power = 10 ** Math.floor(Math.log10(most / 4));
    const step = [1, 2, 2.5, 5, 10].find((size) => size * power * 4 >= most) * power;
    const steps = Math.ceil(most / step), y = (value) => bottom - (value / (steps * step)) * (bottom - top);
    for (let tick = 0; tick <= steps; tick++) {
      add(chart, "path", { d: `M${LEFT} ${y(tick * step)}h${WIDTH}`, stroke: "#e3e7eb" });
      add(chart, "text", { x: LEFT - 6, y: y(tick * step) + 4, "text-anchor": "end" }, rounded(tick * step, 2));
    }
    add(chart, "text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, title);
    return y;
  };

  const drawCohort = () => {
    const chart = byId("cohort-chart"), counted = byId("cohort-scale").selectedIndex === 1;
    const first = byId("cohort-order").selectedIndex - 1;
    const size = (tumour) => (counted ? totals[tumour] : 1);
    const key = (tumour) => (first < 0 ? totals[tumour] : data.fractions[tumour][first] * size(tumour));
    const order = totals.map((_, tumour) => tumour).sort((a, b) => key(b) - key(a));
    chart.replaceChildren();
    const most = order.reduce((largest, tumour) => Math.max(largest, size(tumour)), 1);
    const y = axis(chart, most, 10, 270, counted ? data.unit : "fraction");
    const step = WIDTH / order.length, reached = order.map(() => 0);
    const layers = data.names.map((_, signature) => signature).sort((a, b) => (b === first) - (a === first));
    for (const signature of layers) {
      const bars = order.map((tumour, at) => {
        const from = y(reached[at]).toFixed(1);
        reached[at] += share(data.fractions, tumour, signature) * size(tumour);
        const to = y(reached[at]).toFixed(1), x = (LEFT + at * step).toFixed(2);
        return from === to ? "" : `M${x} ${from}V${to}H${(LEFT + (at + 1) * step).toFixed(2)}V${from}z`;
      });
      add(add(chart, "path", { d: bars.join(""), fill: data.colours[signature] }), "title", {}, data.names[signature]);
    }
    add(chart, "text", { x: LEFT + WIDTH / 2, y: 292, "text-anchor": "middle" }, "Tumours (click one to see its spectrum)");
    chart.onclick = (event) => {
      const x = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse()).x;
      const tumour = order[Math.floor((x - LEFT) / step)];
      if (tumour !== undefined) drawTumour(tumour);
    };
  };

  const drawSpectrum = (tumour) => {
    const chart = byId("spectrum-chart"), counts = data.counts[tumour], step = WIDTH / counts.length;
    const fitted = counts.map((_, channel) =>
      data.signatures.reduce((sum, row, k) => sum + row[channel] * share(data.fractions, tumour, k) * totals[tumour], 0));
    chart.replaceChildren();
    const y = axis(chart, Math.max(4, ...counts, ...fitted), 36, 232, data.unit);
    let channel = 0;
    for (const { name, colour, ticks } of data.groups) {
      const x = LEFT + channel * step, width = ticks.length * step;
      add(chart, "rect", { x: x + 1, y: 20, width: width - 2, height: 7, fill: colour });
      add(chart, "text", { x: x + width / 2, y: 14, "text-anchor": "middle" }, name);
      for (const tick of ticks) {
        const middle = LEFT + (channel + 0.5) * step, top = y(counts[channel]);
        const bar = add(chart, "rect", { x: middle - 0.35 * step, y: top, width: 0.7 * step, height: y(0) - top, fill: colour });
        add(bar, "title", {}, `${name} ${tick}: ${rounded(counts[channel])} seen, ${fitted[channel].toFixed(1)} fitted`);
        add(chart, "circle", { cx: middle, cy: y(fitted[channel]), r: 2.4, fill: "#fff", stroke: INK });
        add(chart, "text", { transform: `translate(${middle + 3} 237) rotate(-90)`, "text-anchor": "end", "font-size": 9 }, tick);
        channel++;
      }
    }
  };

  const drawActivities = (tumour) => {
    const chart = byId("activity-chart"), x = (fraction) => 130 + fraction * 700;
    const active = data.names.map((_, signature) => signature)
      .filter((signature) => share(data.fractions, tumour, signature) >= 0.01)
      .sort((a, b) => data.fractions[tumour][b] - data.fractions[tumour][a]).slice(0, MOST_ACTIVITIES);
    chart.replaceChildren();
    chart.setAttribute("viewBox", `0 0 1100 ${20 * active.length + 4}`);
    active.forEach((signature, row) => {
      const y = 20 * row + 12, fraction = share(data.fractions, tumour, signature);
      const [low, high] = data.low ? [data.low, data.high].map((bounds) => share(bounds, tumour, signature)) : [fraction, fraction];
      const range = data.low ? ` (95%: ${rounded(low * totals[tumour])} to ${rounded(high * totals[tumour])})` : "";
      add(chart, "text", { x: x(0) - 8, y: y + 4, "text-anchor": "end" }, data.names[signature]);
      add(chart, "rect", { x: x(0), y: y - 7, width: x(fraction) - x(0), height: 14, fill: data.colours[signature] });
      if (data.low) add(chart, "path", { d: `M${x(low)} ${y - 4}v8m0-4H${x(high)}m0-4v8`, stroke: INK });
      add(chart, "text", { x: x(high) + 8, y: y + 4 }, rounded(fraction * totals[tumour]) + range);
    });
  };

  const drawTumour = (tumour) => {
    const fit = totals[tumour] ? `, cosine ${data.cosines[tumour].toFixed(2)}` : "";
    byId("tumour-title").textContent = `${data.tumours[tumour]}: ${totals[tumour].toLocaleString("en")} ${data.unit}${fit}`;
    drawSpectrum(tumour);
    drawActivities(tumour);
    byId("tumour-title").dataset.drawn && byId("tumour-title").scrollIntoView({ block: "nearest" });
    byId("tumour-title").dataset.drawn = "yes";
  };

  data.names.forEach((name, signature) => {
    byId("cohort-order").append(new Option(name));
    const entry = add(byId("legend"), "span", {});
    add(entry, "i", { style: `background: ${data.colours[signature]}` });
    entry.append(name);
  });
  for (const button of document.querySelectorAll("[data-save]")) {
    button.onclick = () => {
      const picture = new Blob([new XMLSerializer().serializeToString(byId(button.dataset.save))], { type: "image/svg+xml" });
      Object.assign(document.createElement("a"), { href: URL.createObjectURL(picture), download: `${button.dataset.save}.svg` }).click();
    };
  }
  byId("cohort-scale").onchange = byId("cohort-order").onchange = drawCohort;
  byId("tumours").addEventListener("rowclick", (event) => drawTumour(event.detail));
  drawCohort();
  drawTumour(0);
})();
