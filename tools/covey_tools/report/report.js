// Text from the run reaches the page only through textContent.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const COLOURS = ["#1f6fd0", "#e0620d", "#12915a", "#c2317f", "#7a4fd1", "#0b8f9e", "#a37b00", "#d03535", "#5f7f12", "#7d5a44"];
// Canvas pixels, as little-endian 0xAABBGGRR. The legend in report.css shows the same colours.
const SEEN = 0xfff6fdff, FRESH = 0xffb8ecff, UNSEEN = 0xffd1c3b9, UNCOUNTED = 0xffa8968a;
const FRESH_S = 1, TRAIL_POINTS = 2000, AXIS_PX = 30;
const span_s = Math.max(run.duration_s, run.tick_s);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function unpack(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

// A cleared context that draws in CSS pixels and stays sharp on any screen.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  return { pen, width, height };
}

function stroke(pen, points, strokeStyle, lineWidth, dashes = []) {
  Object.assign(pen, { strokeStyle, lineWidth }).setLineDash(dashes);
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function disc(pen, [x, y], radius, fillStyle) {
  Object.assign(pen, { fillStyle }).beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

// The least of 1, 2 and 5 times a power of ten that is at least this large.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return +(power * [1, 2, 5, 10].find((step) => step * power >= value)).toPrecision(1);
}

const tracks = new Float32Array(await unpack(run.tracks));
const sightings = new Uint16Array(await unpack(run.seen.cells));
const walls = Object.assign(new Image(), { src: run.walls });
await walls.decode();
const samples = tracks.length / 3 / run.drones.length;
const ground = new ImageData(run.seen.width, sightings.length / run.seen.width);
const groundCanvas = Object.assign(document.createElement("canvas"), { width: ground.width, height: ground.height });

const drones = run.drones.map((drone, index) => {
  const row = add(byId("drones"), "tr"), colour = COLOURS[index % COLOURS.length];
  add(add(row, "td"), "b", drone.id).style.background = colour;
  const [mode, speed, why] = [add(row, "td"), add(row, "td"), add(row, "td")];
  const pose = (sample) => {
    const at = 3 * (index * samples + Math.max(0, Math.min(sample, samples - 1)));
    return [tracks[at], tracks[at + 1], tracks[at + 2]];
  };
  const status = (t_s) => drone.statuses.findLast(([from_s]) => from_s <= t_s + 1e-6) ?? [0, "", "", []];
  return { ...drone, colour, pose, status, cells: { mode, speed, fault: add(why, "span", "", "fault"), text: add(why, "span") } };
});

const charts = run.charts.map((chart) => {
  const figure = add(byId("charts"), "figure"), caption = add(figure, "figcaption");
  add(caption, "span", chart.label);
  const canvas = add(figure, "canvas");
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons) seek(((event.offsetX - AXIS_PX) / (canvas.clientWidth - AXIS_PX)) * span_s);
  };
  // Far from the limit the exact distance hardly matters, so the scale stops at a few times the limit.
  const least = Math.min(...chart.values), largest = Math.max(...chart.values);
  const top = chart.limit ? roundUp(Math.max(1.5 * chart.limit, 1.5 * least, Math.min(largest, 10 * chart.limit))) : 100;
  return { ...chart, canvas, top, largest, reading: add(caption, "span") };
});

function paintGround(t_s) {
  const pixels = new Uint32Array(ground.data.buffer), { last, uncounted } = run.seen;
  const now = (t_s / span_s) * last + 1, lately = t_s < run.duration_s ? now - (FRESH_S / span_s) * last : now;
  for (let i = 0; i < pixels.length; i++) {
    const when = sightings[i];
    pixels[i] = when === uncounted ? UNCOUNTED : when > now ? UNSEEN : when > lately ? FRESH : SEEN;
  }
  groundCanvas.getContext("2d").putImageData(ground, 0, 0);
}

function drawMap(t_s, sample) {
  const { pen, width, height } = surface(byId("map"));
  const [west, south, wide_m, tall_m] = run.box;
  const scale = Math.min(width / wide_m, (height - 18) / tall_m);
  const left = (width - wide_m * scale) / 2, bottom = (height - 18 + tall_m * scale) / 2;
  const place = ([x, y]) => [left + (x - west) * scale, bottom - (y - south) * scale];
  paintGround(t_s);
  for (const layer of [groundCanvas, walls]) {
    pen.imageSmoothingEnabled = layer === groundCanvas || layer.width > wide_m * scale;
    pen.drawImage(layer, left, bottom - tall_m * scale, wide_m * scale, tall_m * scale);
  }
  const bar_m = roundUp(wide_m / 12);
  stroke(pen, [[left, bottom + 11], [left + bar_m * scale, bottom + 11]], "#293444", 2);
  pen.fillText(`${bar_m} m`, left + bar_m * scale + 20, bottom + 11);

  const stride = Math.ceil(samples / TRAIL_POINTS);
  for (const drone of drones) {
    const trail = Array.from({ length: Math.floor(sample / stride) + 2 }, (_, i) => place(drone.pose(Math.min(i * stride, sample))));
    stroke(pen, trail, drone.colour + "cc", 1.8);
    const [x, y] = place(drone.pad);
    pen.strokeRect(x - 4, y - 4, 8, 8);
    const goal = drone.goal.length ? drone.goal : drone.status(t_s)[3];
    if (!goal.length) continue;
    const [gx, gy] = place(goal);
    stroke(pen, [trail.at(-1), [gx, gy]], drone.colour + "88", 1, [3, 4]);
    for (const side of [-4, 4]) stroke(pen, [[gx - 4, gy - side], [gx + 4, gy + side]], drone.colour, 2);
  }
  for (const drone of drones) {
    const pose = drone.pose(sample), [x, y] = place(pose);
    disc(pen, [x, y], (run.separation_m / 2) * scale, drone.colour + "33");
    stroke(pen, [[x, y], [x + 13 * Math.cos(pose[2]), y - 13 * Math.sin(pose[2])]], drone.colour, 3);
    disc(pen, [x, y], 8, drone.colour);
    Object.assign(pen, { fillStyle: "white", font: "bold 11px system-ui, sans-serif" }).fillText(drone.id, x, y + 0.5);
  }
}

function drawChart(chart, t_s) {
  const { pen, width, height } = surface(chart.canvas), floor = height - 16;
  const across = (t) => AXIS_PX + (Math.min(t, span_s) / span_s) * (width - AXIS_PX - 1);
  const up = (value) => floor - Math.min(value / chart.top, 1) * (floor - 6);
  const level = (value) => [[AXIS_PX, up(value)], [width, up(value)]];
  pen.fillStyle = "#fdf0dc";
  for (const { from_s, until_s } of run.faults) pen.fillRect(across(from_s), 6, across(until_s ?? span_s) - across(from_s), floor - 6);
  pen.fillStyle = "#5f6b7c";
  for (const value of [0, chart.top / 2, chart.top]) {
    stroke(pen, level(value), "#dfe4ea", 1);
    pen.fillText(value === chart.top && chart.largest > value ? `${value}+` : value, AXIS_PX / 2 - 2, up(value));
  }
  const step_s = Math.max(roundUp(span_s / 8), 1);
  for (let t = 0; t < 0.96 * span_s; t += step_s) pen.fillText(`${t} s`, across(t), height - 6);
  if (chart.limit) stroke(pen, level(chart.limit), "#c02b2b", 1, [4, 3]);
  stroke(pen, chart.values.map((value, i) => [across(i * chart.step_s), up(value)]), "#1f6fd0", 1.8);
  stroke(pen, [[across(t_s), 0], [across(t_s), floor]], "#293444", 1);
  const value = chart.values[Math.min(Math.floor(t_s / chart.step_s + 1e-6), chart.values.length - 1)];
  chart.reading.textContent = value.toFixed(chart.limit ? 2 : 1) + chart.unit;
}

function fillRow(drone, t_s, sample) {
  const [, mode, text] = drone.status(t_s), [before, after] = [drone.pose(sample - 2), drone.pose(sample + 2)];
  const faults = run.faults.filter(({ uav, from_s, until_s }) => uav === drone.id && from_s <= t_s && t_s < (until_s ?? Infinity));
  drone.cells.mode.textContent = mode.toLowerCase();
  drone.cells.speed.textContent = (Math.hypot(after[0] - before[0], after[1] - before[1]) / (4 * run.tick_s)).toFixed(1);
  drone.cells.fault.textContent = faults.map(({ kind }) => kind.replace("_", " ")).join(", ");
  drone.cells.text.textContent = text || (mode === "WORKING" ? "on its way" : "");
}

let now_s = 0, frame = 0;

function seek(t_s) {
  now_s = Math.max(0, Math.min(t_s, run.duration_s));
  const sample = Math.round(now_s / run.tick_s);
  byId("time").value = now_s;
  byId("clock").textContent = `${now_s.toFixed(1)} s`;
  drawMap(now_s, sample);
  for (const chart of charts) drawChart(chart, now_s);
  for (const drone of drones) fillRow(drone, now_s, sample);
}

function setPlaying(playing) {
  cancelAnimationFrame(frame);
  byId("play").textContent = playing ? "Pause" : "Play";
  let last_ms;
  const advance = (ms) => {
    seek(now_s + ((ms - (last_ms ?? ms)) / 1000) * byId("rate").value);
    last_ms = ms;
    if (now_s < run.duration_s) frame = requestAnimationFrame(advance);
    else setPlaying(false);
  };
  if (playing && now_s >= run.duration_s) now_s = 0;
  frame = playing ? requestAnimationFrame(advance) : 0;
}

document.title = `${run.name} · Covey`;
byId("name").textContent = run.name;
byId("about").textContent = run.about;
byId("verdict").textContent = run.broken ? "A limit was broken" : "Clearance and separation kept";
byId("verdict").classList.toggle("broken", run.broken);
for (const { label, value, note, broken } of run.figures) {
  const card = add(byId("figures"), "div", "", "card");
  add(card, "small", label);
  add(card, "b", value, broken ? "broken" : "");
  add(card, "small", note);
}
byId("map").style.aspectRatio = run.box[2] / run.box[3];
byId("time").max = run.duration_s;
byId("time").oninput = (event) => seek(+event.target.value);
byId("play").onclick = () => setPlaying(!frame);
byId("rate").value = run.duration_s > 400 ? 16 : 4;
onresize = () => seek(now_s);
// The page opens on the end of the run, or on the moment that its address names: report.html#t=12.5
seek(+(location.hash.match(/^#t=(\d+\.?\d*)$/)?.[1] ?? run.duration_s));
document.body.dataset.ready = "yes";
