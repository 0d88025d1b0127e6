"use strict";
// Ids come from users' files, so they reach the page only through textContent.

const byId = (id) => document.getElementById(id);
const viewer = OpenSeadragon({
  element: byId("slide"),
  drawer: "canvas",
  showNavigationControl: false,
  showNavigator: true,
  navigatorSizeRatio: 0.15,
  navigatorBackground: "#fff",
  maxZoomPixelRatio: 3,
  animationTime: 0.3,
  zoomPerScroll: 1.4,
});
const FRAME_FROM = 200; // tiles wider than this on the screen are framed, not filled
const FRAME = 6;
let slides = [];
let current = null; // the open slide, with its tiles ordered from the highest prediction down
let visited = -1; // the rank of the top tile last jumped to

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function showProblem(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

async function getJson(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function listSlides() {
  const wanted = byId("filter").value.toLowerCase();
  const items = slides.flatMap((slide, number) => {
    if (!`${slide.slide_id} ${slide.facts}`.toLowerCase().includes(wanted)) return [];
    const link = element("a", slide.slide_id);
    link.href = `#${number}`;
    link.append(element("small", slide.summary));
    if (number === chosenNumber()) link.setAttribute("aria-current", "true");
    const item = element("li");
    item.append(link);
    return [item];
  });
  byId("slides").replaceChildren(...items);
}

function chosenNumber() {
  const number = Number(location.hash.slice(1));
  return slides[number] ? number : 0;
}

async function openSlide() {
  const number = chosenNumber();
  current = null;
  visited = -1;
  viewer.close();
  showProblem("");
  listSlides();
  byId("title").textContent = slides[number].slide_id;
  byId("facts").textContent = slides[number].facts;
  offerLayers();
  const slide = await getJson(`slides/${number}.json`);
  if (number !== chosenNumber()) return; // another slide was chosen meanwhile
  current = slide;
  viewer.open({
    width: slide.width,
    height: slide.height,
    tileSize: slide.tile_size,
    getTileUrl: (level, column, row) => `slides/${number}/${level}/${column}_${row}.jpg`,
  });
  offerLayers();
}

function offerLayers() {
  const chosen = byId("layer").value;
  const names = (current?.layers ?? []).map((layer) => layer.name);
  if (names.length) byId("layer").replaceChildren(...names.map((name) => element("option", name)));
  if (names.includes(chosen)) byId("layer").value = chosen;
  byId("heatmap-controls").hidden = !names.length;
  showLayer();
}

function shownLayer() {
  return byId("shown").checked ? current?.layers[byId("layer").selectedIndex] : undefined;
}

function showLayer() {
  const layer = shownLayer();
  byId("legend").hidden = !layer;
  if (layer) {
    byId("legend-title").textContent = layer.title;
    byId("legend-ramp").style.background = `linear-gradient(to right, ${layer.ramp})`;
    const ticks = layer.ticks.map(([position, text]) => {
      const tick = element("span", text);
      tick.style.left = `${100 * position}%`;
      return tick;
    });
    byId("legend-ticks").replaceChildren(...ticks);
  }
  redraw();
}

// Screen pixels per slide pixel, and where on the screen the scan's level-0 origin lies.
function placement() {
  const image = viewer.world.getItemAt(0);
  if (!current || !image) return null;
  const origin = new OpenSeadragon.Point(-current.bounds_x, -current.bounds_y);
  const { x, y } = image.imageToViewerElementCoordinates(origin);
  return { x, y, zoom: image.viewportToImageZoom(viewer.viewport.getZoom(true)) };
}

function redraw() {
  const canvas = byId("heatmap");
  canvas.width = canvas.clientWidth; // resizing also clears it
  canvas.height = canvas.clientHeight;
  const place = placement();
  byId("scale").hidden = !place;
  if (!place) return;
  drawScaleBar(place.zoom);
  const pen = canvas.getContext("2d");
  const layer = shownLayer();
  // From afar the tissue is grey, so that stain is not read as score. Close up, cells keep their colours.
  const filled = Boolean(layer) && current.tile_side * place.zoom < FRAME_FROM;
  viewer.canvas.style.filter = filled ? "grayscale(1)" : "";
  if (layer) drawHeatmap(pen, layer, place, filled);
  if (visited >= 0) {
    Object.assign(pen, { globalAlpha: 1, lineWidth: 3, strokeStyle: "#000" });
    pen.strokeRect(...screenBox(visited, place));
  }
  const navigator = viewer.navigator.element;
  pen.clearRect(canvas.width - navigator.offsetWidth, 0, navigator.offsetWidth, navigator.offsetHeight);
}

// Whole pixels, so that neighbours meet with no seam.
function screenBox(rank, { x, y, zoom }) {
  const [tileX, tileY] = current.coords[rank];
  const left = Math.round(x + tileX * zoom);
  const top = Math.round(y + tileY * zoom);
  const right = Math.round(x + (tileX + current.tile_side) * zoom);
  const bottom = Math.round(y + (tileY + current.tile_side) * zoom);
  return [left, top, right - left, bottom - top];
}

function drawHeatmap(pen, layer, place, filled) {
  pen.globalAlpha = filled ? Number(byId("opacity").value) : 1;
  pen.lineWidth = FRAME;
  layer.colours.forEach((colour, rank) => {
    const [left, top, width, height] = screenBox(rank, place);
    if (left > pen.canvas.width || top > pen.canvas.height || left + width < 0 || top + height < 0) return;
    pen[filled ? "fillStyle" : "strokeStyle"] = colour;
    if (filled) pen.fillRect(left, top, width, height);
    else pen.strokeRect(left + FRAME / 2, top + FRAME / 2, width - FRAME, height - FRAME);
  });
}

function drawScaleBar(zoom) {
  const unitsPerPixel = (current.mpp ?? 1) / zoom;
  const longest = 160 * unitsPerPixel;
  const decade = 10 ** Math.floor(Math.log10(longest));
  const length = decade * [5, 2, 1].find((step) => step * decade <= longest);
  byId("scale-bar").style.width = `${length / unitsPerPixel}px`;
  if (!current.mpp) byId("scale-text").textContent = `${length} px`;
  else byId("scale-text").textContent = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
}

function describeTile(rank) {
  const layer = shownLayer();
  byId("under-pointer").textContent = layer && rank >= 0
    ? `${layer.values[rank].toFixed(2)}; rank ${rank + 1} of ${current.coords.length} by prediction`
    : "";
}

function describeTileUnder(event) {
  const place = placement();
  if (!place) return;
  const stage = byId("stage").getBoundingClientRect();
  const x = (event.clientX - stage.left - place.x) / place.zoom;
  const y = (event.clientY - stage.top - place.y) / place.zoom;
  const within = (point, start) => point >= start && point < start + current.tile_side;
  describeTile(current.coords.findIndex(([left, top]) => within(x, left) && within(y, top)));
}

function goToNextTopTile() {
  if (!placement() || !current.coords.length) return;
  visited = (visited + 1) % current.coords.length;
  const [x, y] = current.coords[visited];
  const side = current.tile_side;
  viewer.viewport.fitBounds(viewer.viewport.imageToViewportRectangle(
    x - current.bounds_x - side, y - current.bounds_y - side, 3 * side, 3 * side));
  describeTile(visited);
}

const SHORTCUTS = { h: "shown", n: "next-tile", 0: "home" };
document.addEventListener("keydown", (event) => {
  if (event.target === byId("filter") || event.ctrlKey || event.metaKey) return;
  if (event.key in SHORTCUTS) byId(SHORTCUTS[event.key]).click();
});
const report = (error) => showProblem(error.message);
window.addEventListener("hashchange", () => openSlide().catch(report));
byId("filter").addEventListener("input", listSlides);
byId("layer").addEventListener("change", showLayer);
byId("shown").addEventListener("change", showLayer);
byId("opacity").addEventListener("input", redraw);
byId("next-tile").addEventListener("click", goToNextTopTile);
byId("home").addEventListener("click", () => viewer.viewport.goHome());
byId("stage").addEventListener("pointermove", describeTileUnder);
viewer.addHandler("update-viewport", redraw);
viewer.addHandler("tile-load-failed", ({ tile }) => {
  if (!tile.getUrl().startsWith(`slides/${chosenNumber()}/`)) return;
  showProblem("Part of this slide could not be read, and is blank or blurred. The terminal gives the cause.");
});

getJson("slides.json").then((listed) => {
  slides = listed;
  return openSlide();
}).catch(report);
