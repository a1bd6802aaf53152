"use strict";
// The map that one can zoom. Its data comes from viewer.py. Places are in metres from the
// grid's upper left corner, and each screen pixel looks up the cell under it.

const NO_VALUE = 0xffff;
const MAX_CELL_PIXELS = 80;
const MAX_KEPT_RASTERS = 6;
const [DARK_BORDER, LIGHT_BORDER] = ["#424a53", "#f0e6f0"].map(pixelOf);

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("viewer-data").textContent);
const canvas = element("map");
const view = { x: 0, y: 0, metresPerPixel: 1 };
const rasters = new Map();
const pointers = new Map();
let shown = null;
let pointed = null;
let choices = 0;
let drawRequested = false;

// Reading the data

async function inflate({ data: text, rows, columns, size }) {
  const packed = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const codes = new Uint16Array(rows * columns);
  for (let at = 0; at < codes.length; at++) codes[at] = (bytes[at] << 8) | bytes[codes.length + at];
  return { codes, rows, columns, size };
}

function rasterOf(packed) {
  if (!rasters.has(packed)) {
    if (rasters.size >= MAX_KEPT_RASTERS) rasters.delete(rasters.keys().next().value);
    rasters.set(packed, inflate(packed));
  }
  return rasters.get(packed);
}

function decoded(code, power) {
  const decade = Math.max(Math.floor((code - 1000) / 9000), 0);
  return (code - 9000 * decade) * 10 ** (power + decade);
}

function codeAt({ codes, rows, columns, size }, x, y) {
  const row = Math.floor(y / size);
  const column = Math.floor(x / size);
  const inside = row >= 0 && row < rows && column >= 0 && column < columns;
  return inside ? codes[row * columns + column] : NO_VALUE;
}

// Ground area per map area, which is 1 in an equal-area projection.
function groundAt(x, y) {
  const { ratios, size } = data.ground;
  const row = ratios[clamp(Math.floor(y / size), 0, ratios.length - 1)];
  return row[clamp(Math.floor(x / size), 0, row.length - 1)];
}

function densityAt(code, x, y) {
  const { grid, zones, counts, areas, km2 } = shown;
  return grid ? counts[code] / km2[codeAt(areas, x, y)] : zones.densities[code];
}

function valuesByCode({ power }) {
  return Float64Array.from({ length: NO_VALUE }, (_, code) => decoded(code, power));
}

async function choose() {
  const choice = ++choices;
  const [year, wanted] = [Number(element("year").value), Number(element("size").value)];
  const method = element("method").value;
  const size = method && data.sizes[method].find((each) => each >= wanted);
  const grid = data.grids.find((g) => g.method === method && g.year === year && g.size === size);
  const zones = data.zones?.[year];
  const labels = zones && (await rasterOf(data.zoneRasters[zones.raster]));
  const raster = grid ? await rasterOf(grid) : labels;
  const areas = grid && (await rasterOf(data.areas[grid.areas]));
  if (choice !== choices) return;

  const [counts, km2] = grid ? [grid, data.areas[grid.areas]].map(valuesByCode) : [];
  const origin = data.origins[year];
  shown = { grid, zones, labels, raster, counts, areas, km2, origin };
  const byUnit = origin === "counted" ? "the census as given" : `${origin} counts by unit`;
  if (zones) element("by-unit").textContent = byUnit;
  element("size").disabled = !grid;
  if (grid) offerSizes(data.sizes[method], size);
  element("showing").textContent = description(grid, year);
  moved();
}

function offerSizes(sizes, chosen) {
  for (const option of element("size").options) option.disabled = !sizes.includes(+option.value);
  element("size").value = chosen;
}

// Words

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const digits = (value, most) => value.toLocaleString("en", { maximumSignificantDigits: most });
const lengthOf = (m) => (m < 1000 ? `${m}\u00a0m` : `${digits(m / 1000, 4)}\u00a0km`);

function description(grid, year) {
  const when = year ? ` in ${element("year").selectedOptions[0].text}` : "";
  const subject = `Showing ${data.variable}${when}`;
  if (!grid) return `${subject} ${shown.origin === "counted" ? "as the census gives it" : "by unit"}.`;
  const [finest, held] = [data.resolutions.at(-1), data.sizes[grid.method][0]];
  const coarser = ` To keep this page small, ${grid.method} is shown no finer than
    ${lengthOf(held)}, with cells summed. The files in grids/ have cells of ${lengthOf(finest)}.`;
  return `${subject} by ${grid.method} in cells of ${lengthOf(grid.size)}, to four digits.
    On the edge, a cell's count and density are of its part in the study area.${held > finest ? coarser : ""}`;
}

function readingAt(x, y) {
  const { grid, zones, labels, raster, origin } = shown;
  const code = codeAt(raster, x, y);
  if (code === NO_VALUE) return "";
  const lines = [];
  if (grid) {
    const about = code === 1 ? "at most about " : "";
    lines.push(`${about}${digits(decoded(code, grid.power), 4)} ${data.unit} in this cell`);
  }
  lines.push(`${digits(densityAt(code, x, y), 3)} ${data.unit} per km²`);
  const zone = zones ? codeAt(labels, x, y) : NO_VALUE;
  if (zone !== NO_VALUE) {
    const count = digits(zones.counts[zone], origin === "counted" ? 10 : 4);
    lines.push(`${zones.names[zone]}: ${count} ${data.unit} ${origin}`);
  }
  return lines.join("\n");
}

// Drawing

function pixelOf(colour) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
}

const classColours = data.scale.colours.map(pixelOf);
const darkColours = classColours.slice(Math.ceil(0.65 * classColours.length));
const blankColour = pixelOf(data.scale.blank);

function colourAt(code, x, y) {
  if (code === NO_VALUE) return 0;
  const density = densityAt(code, x, y);
  let index = 0;
  while (density >= data.scale.edges[index]) index++;
  return density > 0 ? classColours[index] : blankColour;
}

function placeOf(left, top) {
  return [
    view.x + (left - canvas.clientWidth / 2) * view.metresPerPixel,
    view.y + (top - canvas.clientHeight / 2) * view.metresPerPixel,
  ];
}

function draw() {
  drawRequested = false;
  if (!shown || !canvas.clientWidth) return;
  const sharpness = Math.min(devicePixelRatio, 2);
  const width = (canvas.width = Math.round(canvas.clientWidth * sharpness));
  const height = (canvas.height = Math.round(canvas.clientHeight * sharpness));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const step = view.metresPerPixel / sharpness;
  const [left, top] = placeOf(0.5 / sharpness, 0.5 / sharpness);
  const { raster, labels, grid } = shown;
  const allBorders = element("borders").checked || !grid;
  const above = new Uint16Array(width);

  for (let row = 0; row < height; row++) {
    const y = top + row * step;
    let before = NO_VALUE;
    for (let column = 0; column < width; column++) {
      const x = left + column * step;
      let zone = labels ? codeAt(labels, x, y) : NO_VALUE;
      if (!allBorders && zone !== NO_VALUE) zone = 0;
      const border = row && column && (zone !== before || zone !== above[column]);
      const colour = colourAt(codeAt(raster, x, y), x, y);
      const light = border && allBorders && darkColours.includes(colour);
      pixels[row * width + column] = light ? LIGHT_BORDER : border ? DARK_BORDER : colour;
      before = above[column] = zone;
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  drawScaleBar();
  drawReading();
  canvas.setAttribute("aria-busy", "false");
}

function drawScaleBar() {
  const metresPerPixel = view.metresPerPixel * Math.sqrt(groundAt(view.x, view.y));
  const most = 130 * metresPerPixel;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * [5, 2, 1].find((step) => step * power <= most);
  element("scale-bar").style.width = `${metres / metresPerPixel}px`;
  element("scale-bar").textContent = lengthOf(metres);
}

function drawReading() {
  const place = shown && pointed && placeOf(...pointed);
  const text = place ? readingAt(...place) : "";
  element("reading").textContent = text;
  element("cursor").hidden = !(text && shown.grid);
  if (element("cursor").hidden) return;
  const { size } = shown.grid;
  const [left, top] = place.map((at, axis) => pointed[axis] - (at % size) / view.metresPerPixel);
  const edge = `${size / view.metresPerPixel}px`;
  const box = { left: `${left}px`, top: `${top}px`, width: edge, height: edge };
  Object.assign(element("cursor").style, box);
}

// Moving

function widest() {
  const [width, height] = data.extent;
  return 1.04 * Math.max(width / canvas.clientWidth, height / canvas.clientHeight);
}

function moved() {
  view.x = clamp(view.x, 0, data.extent[0]);
  view.y = clamp(view.y, 0, data.extent[1]);
  // Until it is zoomed, a finger on the map still scrolls the page.
  canvas.classList.toggle("zoomed", view.metresPerPixel < widest());
  canvas.setAttribute("aria-busy", "true");
  if (!drawRequested) requestAnimationFrame(draw);
  drawRequested = true;
}

function showAll() {
  Object.assign(view, { x: data.extent[0] / 2, y: data.extent[1] / 2, metresPerPixel: widest() });
  moved();
}

function pan(right, down) {
  view.x += right * view.metresPerPixel;
  view.y += down * view.metresPerPixel;
  moved();
}

const centre = () => [canvas.clientWidth / 2, canvas.clientHeight / 2];
const offsetOf = (event) => [event.offsetX, event.offsetY];

function zoom(factor, around = centre()) {
  const [x, y] = placeOf(...around);
  const closest = Number(element("size").options[0].value) / MAX_CELL_PIXELS;
  view.metresPerPixel = clamp(view.metresPerPixel / factor, closest, widest());
  const [newX, newY] = placeOf(...around);
  view.x += x - newX;
  view.y += y - newY;
  moved();
}

function point(offset) {
  pointed = offset;
  drawReading();
}

function drag(event) {
  const [from, to] = [pointers.get(event.pointerId), offsetOf(event)];
  const other = [...pointers.values()].find((each) => each !== from);
  const span = ([left, top]) => Math.hypot(left - other[0], top - other[1]) || 1;
  pointers.set(event.pointerId, to);
  if (other) zoom(span(to) / span(from), other);
  else pan(from[0] - to[0], from[1] - to[1]);
}

const keys = {
  ArrowLeft: (step) => pan(-step, 0),
  ArrowRight: (step) => pan(step, 0),
  ArrowUp: (step) => pan(0, -step),
  ArrowDown: (step) => pan(0, step),
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  Home: showAll,
};

const listeners = {
  pointerdown(event) {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, offsetOf(event));
    point(offsetOf(event));
  },
  pointermove(event) {
    if (pointers.has(event.pointerId)) drag(event);
    point(offsetOf(event));
  },
  pointerup: (event) => pointers.delete(event.pointerId),
  pointercancel: (event) => pointers.delete(event.pointerId),
  pointerleave: (event) => event.pointerType === "mouse" && point(null),
  dblclick: (event) => zoom(2, offsetOf(event)),
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(2 ** clamp(-event.deltaY / 100, -0.5, 0.5), offsetOf(event));
  },
  keydown(event) {
    if (!shown || !(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    pointed = centre();
    // Whole cells, so that close up each key press reads the next one.
    const cell = shown.raster.size / view.metresPerPixel;
    keys[event.key](cell * Math.ceil(20 / cell));
  },
};

for (const [type, listener] of Object.entries(listeners)) canvas.addEventListener(type, listener);
for (const id of ["year", "size", "method", "borders"]) {
  element(id).addEventListener("change", () => {
    canvas.setAttribute("aria-busy", "true");
    choose();
  });
}
element("zoom-in").addEventListener("click", () => zoom(2));
element("zoom-out").addEventListener("click", () => zoom(0.5));
element("zoom-all").addEventListener("click", showAll);
new ResizeObserver(() => {
  if (canvas.clientWidth) (canvas.classList.contains("zoomed") ? moved : showAll)();
}).observe(canvas);
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
showAll();
choose();
