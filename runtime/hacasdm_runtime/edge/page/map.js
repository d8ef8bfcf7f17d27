"use strict";

const MARGIN_PX = 28, LEAST_VIEW_M = 12;
const DOT_PX = { least: 2, holdsId: 8, most: 11 };  // radii
const LABEL_PX = 9;  // the radius that an id takes up beside its dot

function shape(name, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) node.setAttribute(attribute, value);
  node.append(...children);
  return node;
}

/** Pixels per metre, and the function from [north, east] to [x, y], that fit `points` into the map. */
function fit(points, width, height) {
  const [[south, north], [west, east]] = [0, 1].map((axis) =>
    points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]));
  const scale = Math.min(
    (width - 2 * MARGIN_PX) / Math.max(east - west, LEAST_VIEW_M),
    (height - 2 * MARGIN_PX) / Math.max(north - south, LEAST_VIEW_M));
  return [scale, (point) => [
    width / 2 + (point[1] - (west + east) / 2) * scale, height / 2 - (point[0] - (south + north) / 2) * scale]];
}

/** The nearest spot to `dot` where a label covers none of the discs in `taken`, tried first away from `centre`. */
function freeSpot(dot, centre, taken, width, height) {
  const outward = Math.atan2(dot.y - centre.y, dot.x - centre.x);
  for (let reach = dot.radius + LABEL_PX + 1; reach < width + height; reach += LABEL_PX) {
    const spots = Math.ceil(2 * Math.PI * reach / LABEL_PX);
    for (let step = 0; step < spots; step++) {
      const angle = outward + (step % 2 ? 1 : -1) * Math.ceil(step / 2) * 2 * Math.PI / spots;
      const x = dot.x + reach * Math.cos(angle), y = dot.y + reach * Math.sin(angle);
      const onMap = Math.min(x, y, width - x, height - y) >= LABEL_PX;
      if (onMap && taken.every((disc) => (disc.x - x) ** 2 + (disc.y - y) ** 2 >= (disc.radius + LABEL_PX) ** 2))
        return { x, y, radius: LABEL_PX };
    }
  }
  return dot;
}

/** Dots shrink so as not to touch their neighbours. An id that its dot cannot hold stands beside it, on a line. */
function drawDrones(drones, toPixels, width, height) {
  const dots = drones.map((drone) => {
    const [x, y] = toPixels(drone.place.position);
    return { drone, x, y };
  }).filter(({ x, y }) => x >= 0 && x <= width && y >= 0 && y <= height);
  for (const dot of dots) {
    const nearest = Math.min(...dots.map((other) => other === dot ? Infinity : Math.hypot(other.x - dot.x, other.y - dot.y)));
    dot.radius = Math.min(Math.max(0.42 * nearest, DOT_PX.least), DOT_PX.most);
  }
  const mean = (axis) => dots.reduce((sum, dot) => sum + dot[axis], 0) / dots.length;
  const centre = { x: mean("x"), y: mean("y") }, taken = [...dots];
  return dots.map((dot) => {
    const { drone, x, y, radius } = dot, inside = radius >= DOT_PX.holdsId;
    const label = inside ? dot : freeSpot(dot, centre, taken, width, height);
    if (!inside) taken.push(label);
    const share = inside ? 0 : 1 - 0.8 * LABEL_PX / Math.max(Math.hypot(label.x - x, label.y - y), LABEL_PX);
    return shape("g", { class: `drone ${level(drone)} ${drone.place.live ? "live" : "last"}` },
      shape("line", { x1: x, y1: y, x2: x + share * (label.x - x), y2: y + share * (label.y - y) }),
      shape("circle", { cx: x, cy: y, r: radius }),
      shape("text", { x: label.x, y: label.y, class: inside ? "inside" : "beside" }, drone.id));
  });
}

function drawMap(map, site, drones, tracks, follow) {
  const { width, height } = map.getBoundingClientRect();
  const placed = drones.filter((drone) => drone.place), live = placed.filter((drone) => drone.place.live);
  const places = (follow && live.length ? live : placed).map((drone) => drone.place.position);
  const [scale, toPixels] = fit(follow && places.length ? places : [...site.fence[0], ...places], width, height);
  const outline = (name, kind, points) =>
    shape(name, { class: kind, points: points.map((point) => toPixels(point).map((px) => px.toFixed(1))).join(" ") });
  const barM = 10 ** Math.floor(Math.log10(width / 3 / scale)), barPx = barM * scale;
  map.replaceChildren(
    ...site.fence.map((ring, index) => outline("polygon", index ? "exclusion" : "fence", ring)),
    outline("polyline", "route", site.route),
    ...placed.filter((drone) => tracks.get(drone.id)?.points.length).map((drone) =>
      outline("polyline", "track", [...tracks.get(drone.id).points, ...(drone.armed ? [drone.place.position] : [])])),
    ...drawDrones(placed, toPixels, width, height),
    shape("polyline", { class: "scale", points: `2,${height - 8} 2,${height - 4} ${2 + barPx},${height - 4} ${2 + barPx},${height - 8}` }),
    shape("text", { x: 6, y: height - 12 }, `${barM} m`));
}
