// The replay: the course from above, turned so that the first leg runs left to right.

const CLOSEST_VIEW_M = 12;
const CONE_RAYS = 120;
const MARK_PX = 14;
const MARKED = ["contact", "breach", "fault"];

// Zoom 0 shows the whole flight; towards 1 the view closes in on the swarm's `centre`.
function projection(episode, width, height, zoom, centre) {
  const [start, next] = episode.route;
  const heading = Math.atan2(next[1] - start[1], next[0] - start[0]);
  const cos = Math.cos(heading), sin = Math.sin(heading);
  const turn = ([north, east]) => [north * cos + east * sin, east * cos - north * sin];
  const flown = episode.north.flatMap((path, drone) => path.map((north, frame) => [north, episode.east[drone][frame]]));
  const points = [...episode.route, ...episode.goals, ...flown].map(turn);
  const [left, right] = extent(points.map(point => point[0])), [top, bottom] = extent(points.map(point => point[1]));
  const whole = Math.min(width / (right - left + 6), height / (bottom - top + 8));
  const scale = whole * Math.max(1, height / CLOSEST_VIEW_M / whole) ** zoom;
  const middle = [(left + right) / 2, (top + bottom) / 2];
  const [x0, y0] = turn(centre).map((swarm, axis) => swarm + (middle[axis] - swarm) * (whole / scale) * (1 - zoom));
  const place = point => {
    const [x, y] = turn(point);
    return [width / 2 + (x - x0) * scale, height / 2 + (y - y0) * scale];
  };
  return { place, scale, heading };
}

// The outline of what a camera has in its line of sight: its cone, less the shadows of trunks.
function sightOutline(trees, [north, east], yaw, { view, range }) {
  const near = trees.filter(tree => Math.hypot(tree[0] - north, tree[1] - east) < range + tree[2]);
  const outline = [[north, east]];
  for (let ray = 0; ray <= CONE_RAYS; ray++) {
    const bearing = yaw + view * (ray / CONE_RAYS - 0.5), cos = Math.cos(bearing), sin = Math.sin(bearing);
    let reach = range;
    for (const [treeNorth, treeEast, radius] of near) {
      const along = (treeNorth - north) * cos + (treeEast - east) * sin;
      const aside = (treeEast - east) * cos - (treeNorth - north) * sin;
      if (along > 0 && Math.abs(aside) < radius) reach = clamp(along - Math.sqrt(radius ** 2 - aside ** 2), 0, reach);
    }
    outline.push([north + reach * cos, east + reach * sin]);
  }
  return outline;
}

function drawCourse(pen, episode, { place, scale }) {
  const faint = theme("faint"), trunk = theme("trunk");
  for (const ring of episode.fence) stroke(pen, [...ring, ring[0]].map(place), theme("bad"), 1, [8, 5]);
  stroke(pen, episode.route.map(place), faint, 1, [2, 6]);
  for (const goal of episode.goals) circle(pen, place(goal), Math.max(4, 0.45 * scale), faint, 1);
  for (const tree of episode.trees) circle(pen, place(tree), Math.max(0.8, tree[2] * scale), trunk);
}

// Four rotors within the drone's radius, or larger where that would be too small to see.
function drawDrone(pen, [x, y], nose, drone, scale, shielded) {
  const size = Math.max(drone.radius * scale, 6);
  for (let arm = 0.5; arm < 4; arm++) {
    const angle = nose + (arm * Math.PI) / 2;
    const rotor = [x + 0.62 * size * Math.cos(angle), y + 0.62 * size * Math.sin(angle)];
    stroke(pen, [[x, y], rotor], theme("ink"), 1.5);
    circle(pen, rotor, 0.38 * size, drone.colour);
  }
  if (shielded) circle(pen, [x, y], size + 4, theme("ink"), 1);
  label(pen, drone.id, [x - size - 6, y - size - 4], theme("ink"));
}

function drawScaleAndCompass(pen, height, { scale, heading }) {
  const metres = roundStep(50 / scale), ink = theme("ink"), y = height - 22;
  const needle = length => [24 + length * Math.cos(heading), y - length * Math.sin(heading)];
  Object.assign(pen, { fillStyle: theme("ground"), globalAlpha: 0.85 });
  pen.fillRect(0, y - 22, 110 + metres * scale, 44);
  pen.globalAlpha = 1;
  stroke(pen, [needle(-12), needle(4)], ink, 1.5);
  label(pen, "N", needle(12), ink);
  stroke(pen, [[54, y], [54 + metres * scale, y]], ink, 2);
  label(pen, metres + " m", [60 + metres * scale, y], ink, "left");
}

// A contact is a ring, a breach a square and a fault a diamond. Each is bold once it has happened.
function drawMark(pen, [x, y], kind, happened) {
  const colour = theme(TROUBLE_COLOURS[kind]), width = happened ? 3 : 1;
  if (kind === "contact") return circle(pen, [x, y], MARK_PX, colour, width);
  const corners = [0, 1, 2, 3, 4].map(corner => ((corner + (kind === "fault" ? 0 : 0.5)) * Math.PI) / 2);
  stroke(pen, corners.map(angle => [x + MARK_PX * Math.cos(angle), y + MARK_PX * Math.sin(angle)]), colour, width);
}

function drawMarks(pen, view, place) {
  const { episode, time } = view;
  for (const event of episode.events.filter(({ kind }) => MARKED.includes(kind))) {
    const places = event.place ? [event.place] : event.drones.map(drone => placeAt(episode, drone, frameAt(episode, event.time)));
    pen.globalAlpha = concerns(view, event) ? 1 : DIMMED;
    for (const point of places) drawMark(pen, place(point), event.kind, event.time <= time);
  }
}

// Returns where on the canvas each drone is.
function drawMap(canvas, view) {
  const { episode, time, picked } = view, { pen, width, height } = surface(canvas);
  const frame = frameAt(episode, time);
  const now = episode.drones.map((_, index) => placeAt(episode, index, frame));
  const yaws = episode.yaw.map(series => sample(series, frame));
  const followed = now.filter((_, index) => (picked === null ? episode.drones[index].measured : index === picked));
  const centre = [0, 1].map(axis => followed.reduce((sum, point) => sum + point[axis], 0) / followed.length);
  const map = projection(episode, width, height, view.zoom, centre);

  for (const index of pickedLast(view)) {
    const drone = episode.drones[index];
    if (view.cones && opacity(view, index) === 1) {
      trace(pen, sightOutline(episode.trees, now[index], yaws[index], drone).map(map.place));
      Object.assign(pen, { fillStyle: drone.colour, globalAlpha: Math.min(0.15, 0.8 / followed.length) });
      pen.fill();
    }
    const path = episode.north[index].map((north, at) => map.place([north, episode.east[index][at]]));
    pen.globalAlpha = index === picked ? 0.5 : 0.2 * opacity(view, index);
    stroke(pen, path, drone.colour);
    pen.globalAlpha = opacity(view, index);
    stroke(pen, [...path.slice(0, Math.floor(frame) + 1), map.place(now[index])], drone.colour, index === picked ? 3 : 2);
  }
  pen.globalAlpha = 1;
  drawCourse(pen, episode, map);
  drawMarks(pen, view, map.place);
  for (const index of pickedLast(view)) {
    const shielded = episode.shielded[index][Math.round(frame)];
    pen.globalAlpha = Math.sqrt(opacity(view, index));  // its neighbours stay plain enough to name
    drawDrone(pen, map.place(now[index]), yaws[index] - map.heading, episode.drones[index], map.scale, shielded);
  }
  drawScaleAndCompass(pen, height, map);
  return now.map(map.place);
}
