// The replay: the course from above, turned so that the first leg runs left to right.

const CLOSEST_VIEW_M = 12;
const CONE_RAYS = 120;
const CONTOURS = 12;  // at most
const MARK_PX = 14;
const MARKED = ["contact", "breach", "fault"];

// Zoom 0 shows the whole flight; towards 1 the view closes in on the swarm's `centre`.
function projection(episode, width, height, zoom, centre) {
  const heading = firstHeading(episode);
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

// How far a level ray goes before it enters a block, seen from above.
function reachToBlock([north, east], bearing, block) {
  const yaw = block[6], cos = Math.cos(yaw), sin = Math.sin(yaw), off = [north - block[0], east - block[1]];
  const from = [off[0] * cos + off[1] * sin, off[1] * cos - off[0] * sin], along = [Math.cos(bearing - yaw), Math.sin(bearing - yaw)];
  const slabs = [0, 1].map(axis => extent([-1, 1].map(side => (side * block[3 + axis] - from[axis]) / along[axis])));
  const enters = Math.max(0, slabs[0][0], slabs[1][0]);
  return enters <= Math.min(slabs[0][1], slabs[1][1]) ? enters : Infinity;
}

const spansHeight = (block, height) => Math.abs(block[2] + height) <= block[5];

// The outline of what a camera has in its line of sight: its cone, less the shadows of trunks and of walls at its height.
function sightOutline({ trees, blocks = [] }, [north, east], height, yaw, { view, range }) {
  const walls = blocks.filter(block =>
    spansHeight(block, height) && Math.hypot(block[0] - north, block[1] - east) < range + block[3] + block[4]);
  const near = trees.filter(tree => Math.hypot(tree[0] - north, tree[1] - east) < range + tree[2]);
  const outline = [[north, east]];
  for (let ray = 0; ray <= CONE_RAYS; ray++) {
    const bearing = yaw + view * (ray / CONE_RAYS - 0.5), cos = Math.cos(bearing), sin = Math.sin(bearing);
    let reach = Math.min(range, ...walls.map(wall => reachToBlock([north, east], bearing, wall)));
    for (const [treeNorth, treeEast, radius] of near) {
      const along = (treeNorth - north) * cos + (treeEast - east) * sin;
      const aside = (treeEast - east) * cos - (treeNorth - north) * sin;
      if (along > 0 && Math.abs(aside) < radius) reach = clamp(along - Math.sqrt(radius ** 2 - aside ** 2), 0, reach);
    }
    outline.push([north + reach * cos, east + reach * sin]);
  }
  return outline;
}

// Contour lines as pairs of places, by marching over the triangles of the ground's grid.
function contours({ low, high, heights }) {
  const [lowest, highest] = extent(heights.flat()), last = heights.length - 1, lines = [];
  const step = roundStep(Math.max((highest - lowest) / CONTOURS, 0.2));
  const corner = (row, column) =>
    [low[0] + ((high[0] - low[0]) * row) / last, low[1] + ((high[1] - low[1]) * column) / last, heights[row][column] / step];
  for (let cell = 0; cell < last * last; cell++) {
    const row = Math.floor(cell / last), column = cell % last;
    for (const side of [0, 1]) {
      const corners = [corner(row, column), corner(row + side, column + 1 - side), corner(row + 1, column + 1)];
      const [a, b, c] = corners.sort((one, other) => one[2] - other[2]);
      for (let level = Math.floor(a[2]) + 1; level <= c[2]; level++) {
        const cross = (from, to) => [0, 1].map(axis => from[axis] + ((to[axis] - from[axis]) * (level - from[2])) / (to[2] - from[2]));
        lines.push([cross(a, c), level <= b[2] ? cross(a, b) : cross(b, c)]);
      }
    }
  }
  return { step, lines };
}

function drawGround(pen, { ground }, { place }) {
  if (!ground) return;
  ground.contours ??= contours(ground);
  pen.beginPath();
  for (const [from, to] of ground.contours.lines) {
    pen.moveTo(...place(from));
    pen.lineTo(...place(to));
  }
  Object.assign(pen, { strokeStyle: theme("contour"), lineWidth: 1 });
  pen.stroke();
}

// Limbs, blocks and a scan's points at the heights flown. A block that is over or under the swarm, at `height`, is pale.
function drawObstacles(pen, { limbs = [], blocks = [], slice }, { place, scale }, height) {
  const trunk = theme("trunk"), wall = theme("wall"), centres = slice?.centres ?? [];
  Object.assign(pen, { fillStyle: trunk, globalAlpha: 0.6, lineCap: "round" });
  for (let at = 0, size = Math.max(1, slice?.size[0] * scale); at < centres.length; at += 3) {
    const [x, y] = place([centres[at], centres[at + 1]]);
    pen.fillRect(x - size / 2, y - size / 2, size, size);
  }
  for (const limb of limbs) stroke(pen, [place(limb), place(limb.slice(3))], trunk, Math.max(0.8, 2 * limb[6] * scale));
  pen.lineCap = "butt";
  for (const block of blocks) {
    const [north, east, , long, wide, , yaw] = block, cos = Math.cos(yaw), sin = Math.sin(yaw);
    const corners = [[long, wide], [long, -wide], [-long, -wide], [-long, wide], [long, wide]];
    pen.globalAlpha = spansHeight(block, height) ? 1 : 0.35;
    stroke(pen, corners.map(([x, y]) => place([north + x * cos - y * sin, east + x * sin + y * cos])), wall);
    pen.fillStyle = wall;
    pen.fill();
  }
  pen.globalAlpha = 1;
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

// `heading` is the bearing of the canvas's right-hand side.
function drawCompass(pen, y, heading) {
  const needle = length => [24 + length * Math.cos(heading), y - length * Math.sin(heading)];
  stroke(pen, [needle(-12), needle(4)], theme("ink"), 1.5);
  label(pen, "N", needle(12), theme("ink"));
}

function drawScaleAndCompass(pen, height, { scale, heading }) {
  const metres = roundStep(50 / scale), ink = theme("ink"), y = height - 22;
  Object.assign(pen, { fillStyle: theme("ground"), globalAlpha: 0.85 });
  pen.fillRect(0, y - 22, 110 + metres * scale, 44);
  pen.globalAlpha = 1;
  drawCompass(pen, y, heading);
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

// `placesOf(event)` says where on the canvas it happened.
function drawMarks(pen, view, placesOf) {
  const { episode, time } = view;
  for (const event of episode.events.filter(({ kind }) => MARKED.includes(kind))) {
    pen.globalAlpha = concerns(view, event) ? 1 : DIMMED;
    for (const place of placesOf(event)) drawMark(pen, place, event.kind, event.time <= time);
  }
}

// Returns where on the canvas each drone is.
function drawMap(canvas, view) {
  const { episode, time, picked } = view, { pen, width, height } = surface(canvas);
  const frame = frameAt(episode, time);
  const now = episode.drones.map((_, index) => placeAt(episode, index, frame));
  const yaws = episode.yaw.map(series => sample(series, frame));
  const heights = episode.height.map(series => sample(series, frame)), team = followed(view);
  const mean = valueOf => team.reduce((sum, index) => sum + valueOf(index), 0) / team.length;
  const map = projection(episode, width, height, view.zoom, [0, 1].map(axis => mean(index => now[index][axis])));

  drawGround(pen, episode, map);
  for (const index of pickedLast(view)) {
    const drone = episode.drones[index];
    if (view.cones && opacity(view, index) === 1) {
      trace(pen, sightOutline(episode, now[index], heights[index], yaws[index], drone).map(map.place));
      Object.assign(pen, { fillStyle: drone.colour, globalAlpha: Math.min(0.15, 0.8 / team.length) });
      pen.fill();
    }
    const path = episode.north[index].map((north, at) => map.place([north, episode.east[index][at]]));
    pen.globalAlpha = index === picked ? 0.5 : 0.2 * opacity(view, index);
    stroke(pen, path, drone.colour);
    pen.globalAlpha = opacity(view, index);
    stroke(pen, [...path.slice(0, Math.floor(frame) + 1), map.place(now[index])], drone.colour, index === picked ? 3 : 2);
  }
  pen.globalAlpha = 1;
  drawObstacles(pen, episode, map, mean(index => heights[index]));
  drawCourse(pen, episode, map);
  drawMarks(pen, view, event =>
    (event.place ? [event.place] : event.drones.map(drone => placeAt(episode, drone, frameAt(episode, event.time)))).map(map.place));
  for (const index of pickedLast(view)) {
    const shielded = episode.shielded[index][Math.round(frame)];
    pen.globalAlpha = Math.sqrt(opacity(view, index));  // its neighbours stay plain enough to name
    drawDrone(pen, map.place(now[index]), yaws[index] - map.heading, episode.drones[index], map.scale, shielded);
  }
  drawScaleAndCompass(pen, height, map);
  return now.map(map.place);
}
