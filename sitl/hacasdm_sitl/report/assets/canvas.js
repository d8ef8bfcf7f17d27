// What the map and the plots share.

const byId = id => document.getElementById(id);
const theme = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const duration = episode => (episode.north[0].length - 1) * episode.frameSeconds;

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
