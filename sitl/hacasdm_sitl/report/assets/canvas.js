// What the map, the 3-D view and the plots share.

const byId = id => document.getElementById(id);
const theme = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const duration = episode => episode.endSeconds - episode.startSeconds;
const TROUBLE_COLOURS = { contact: "bad", breach: "bad", failure: "bad", fault: "warn" };
const DIMMED = 0.18;  // the opacity of the other drones, while one is picked out

// Frames are evenly spaced, except that the last may come sooner.
const timeOf = (episode, frame) => Math.min(episode.startSeconds + frame * episode.frameSeconds, episode.endSeconds);
function frameAt(episode, time) {
  const last = episode.north[0].length - 1;
  const before = clamp(Math.floor((time - episode.startSeconds) / episode.frameSeconds), 0, Math.max(last - 1, 0));
  const [from, to] = [timeOf(episode, before), timeOf(episode, before + 1)];
  return to > from ? before + clamp((time - from) / (to - from), 0, 1) : before;
}

function sample(series, frame) {
  const before = Math.min(Math.floor(frame), series.length - 1);
  return series[before] + (frame - before) * ((series[before + 1] ?? series[before]) - series[before]);
}

const placeAt = (episode, drone, frame) => [episode.north, episode.east].map(axis => sample(axis[drone], frame));

const firstHeading = ({ route: [start, next] }) => Math.atan2(next[1] - start[1], next[0] - start[0]);

// A view's `picked` is the index of the drone that is picked out, or null.
const opacity = ({ picked }, drone) => (picked === null || picked === drone ? 1 : DIMMED);
const pickedLast = ({ episode, picked }) => [...episode.drones.keys()].sort((a, b) => (a === picked) - (b === picked));
const followed = ({ episode, picked }) =>
  (picked === null ? [...episode.drones.keys()].filter(drone => episode.drones[drone].measured) : [picked]);
const concerns = ({ picked }, event) => picked === null || event.drones.includes(picked);

// The least of 1, 2 or 5 times a power of ten that is at least `size`.
function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * [1, 2, 5, 10].find(factor => factor * power >= size);
}

// The least and greatest of `values`, passing over nulls.
function extent(values) {
  const widen = ([low, high], value) => (value === null ? [low, high] : [Math.min(low, value), Math.max(high, value)]);
  return values.reduce(widen, [Infinity, -Infinity]);
}

// A cleared drawing context that measures in CSS pixels, with its width and height.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", lineJoin: "round", textBaseline: "middle" });
  return { pen, width, height };
}

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

function stroke(pen, points, colour, width = 1, dash = []) {
  trace(pen, points);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dash);
  pen.stroke();
  pen.setLineDash([]);
}

function circle(pen, [x, y], radius, colour, outlineWidth = 0) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: outlineWidth || 1 });
  if (outlineWidth) pen.stroke();
  else pen.fill();
}

function label(pen, text, [x, y], colour, textAlign = "center") {
  Object.assign(pen, { fillStyle: colour, textAlign });
  pen.fillText(text, x, y);
}
