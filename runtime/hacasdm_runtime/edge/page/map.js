"use strict";

const MARGIN_PX = 24, FOLLOWED_M = 16, TRAIL_POINTS = 600;
const trails = new Map();

function extendTrail(drone) {
  const trail = trails.get(drone.id) ?? [], last = trail.at(-1);
  if (!last || Math.hypot(last[0] - drone.position[0], last[1] - drone.position[1]) > 0.2) trail.push(drone.position);
  trails.set(drone.id, trail.slice(-TRAIL_POINTS));
}

/** Pixels per metre, and the function from [north, east] to [x, y], that fit `points` into the canvas. */
function fit(points, width, height) {
  const [[south, north], [west, east]] = [0, 1].map((axis) =>
    points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]));
  const scale = Math.min(
    (width - 2 * MARGIN_PX) / Math.max(east - west, FOLLOWED_M),
    (height - 2 * MARGIN_PX) / Math.max(north - south, FOLLOWED_M));
  return [scale, (point) => [
    width / 2 + (point[1] - (west + east) / 2) * scale, height / 2 - (point[0] - (south + north) / 2) * scale]];
}

function drawMap(canvas, site, drones, follow) {
  const { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas), colour = (name) => style.getPropertyValue(`--${name}`);
  const placed = drones.filter((drone) => drone.position), places = placed.map((drone) => drone.position);
  const [scale, toPixels] = fit(follow && places.length ? places : [...site.fence[0], ...places], width, height);
  const outline = (points) => {
    const path = new Path2D();
    for (const point of points) path.lineTo(...toPixels(point));
    return path;
  };
  const stroke = (path, name, lineWidth, dashes = []) => {
    Object.assign(pen, { strokeStyle: colour(name), lineWidth }).setLineDash(dashes);
    pen.stroke(path);
  };

  site.fence.forEach((ring, index) => {
    const path = outline([...ring, ring[0]]);
    pen.fillStyle = colour(index ? "card" : "ground");
    pen.fill(path);
    stroke(path, "bad", 1);
  });
  stroke(outline(site.route), "faint", 1.5, [6, 5]);
  placed.forEach(extendTrail);
  pen.globalAlpha = 0.35;
  for (const trail of trails.values()) stroke(outline(trail), "faint", 1);
  pen.globalAlpha = 1;

  const radius = Math.min(Math.max(0.9 * scale, 3), 11);
  Object.assign(pen, { font: `600 ${Math.min(1.3 * radius, 12)}px system-ui`, textAlign: "center", textBaseline: "middle" });
  for (const drone of placed) {
    const [x, y] = toPixels(drone.position);
    pen.fillStyle = colour(health(drone).level);
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.fillStyle = colour("card");
    if (radius >= 6) pen.fillText(drone.id, x, y + 0.5);
  }

  const barM = 10 ** Math.floor(Math.log10(width / 3 / scale));
  stroke(new Path2D(`M2 ${height - 8}v4h${barM * scale}v-4`), "ink", 1);
  Object.assign(pen, { font: "12px system-ui", textAlign: "left", fillStyle: colour("ink") });
  pen.fillText(`${barM} m`, 6, height - 16);
}
