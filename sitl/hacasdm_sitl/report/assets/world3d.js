// The course as three.js objects. The scene is north-east-down, like the data, so up is -z.

const FENCE_SHARE = 0.5;  // of the height to which the world is shown
const GRID_M = 5;

const vector = values => new THREE.Vector3(...values);
const matte = (color, more = {}) => new THREE.MeshLambertMaterial({ color, ...more });
const flat = (color, opacity, more = {}) =>
  new THREE.MeshBasicMaterial({ color, opacity, transparent: true, depthWrite: false, side: THREE.DoubleSide, ...more });
const linesThrough = points => new THREE.BufferGeometry().setFromPoints(points.map(vector));
const pairs = points => points.slice(1).map((point, before) => [points[before], point]);

// The ground's down at a place, between its samples. Past their edge it stays as it is there.
function groundDown({ low, high, heights }, place) {
  const last = heights.length - 1;
  const [row, column] = [0, 1].map(axis => last * clamp((place[axis] - low[axis]) / (high[axis] - low[axis]), 0, 1));
  const rows = heights.slice(Math.floor(row), Math.floor(row) + 2);
  return -sample(rows.map(heightsAlong => sample(heightsAlong, column)), row % 1);
}

const aboveGround = (ground, place, height = 0) => [place[0], place[1], groundDown(ground, place) - height];

// Places along a path, about a metre apart, so that it can follow the ground.
const finely = path => [path[0], ...pairs(path).flatMap(([from, to]) => {
  const steps = clamp(Math.ceil(Math.hypot(to[0] - from[0], to[1] - from[1])), 1, 100);
  return Array.from({ length: steps }, (_, step) => from.map((start, axis) => start + ((to[axis] - start) * (step + 1)) / steps));
})];

// One mesh with a copy of `geometry` for each item. `pose(part, item)` puts the copy in place.
function copies(geometry, material, items, pose) {
  const mesh = new THREE.InstancedMesh(geometry, material, items.length), part = new THREE.Object3D();
  items.forEach((item, index) => {
    pose(part, item);
    part.updateMatrix();
    mesh.setMatrixAt(index, part.matrix);
  });
  return mesh;
}

// Cylinders, each given as [one end, the other, radius].
function rods(items, material, sides = 12) {
  const axis = vector([0, 1, 0]);
  return copies(new THREE.CylinderGeometry(1, 1, 1, sides, 1, sides < 6), material, items, (part, [from, to, radius]) => {
    const along = vector(to).sub(vector(from));
    part.position.copy(vector(from)).addScaledVector(along, 0.5);
    part.scale.set(radius, along.length() || 1e-6, radius);
    part.quaternion.setFromUnitVectors(axis, along.normalize());
  });
}

function buildGround(ground) {
  const { low, high, heights } = ground, last = heights.length - 1;
  const geometry = new THREE.PlaneGeometry(1, 1, last, last);
  const at = (axis, index) => low[axis] + ((high[axis] - low[axis]) * index) / last;
  heights.forEach((along, row) => along.forEach((height, column) => {
    geometry.attributes.position.setXYZ(column * (last + 1) + row, at(0, row), at(1, column), -height);
  }));
  geometry.computeVertexNormals();
  const surface = new THREE.Mesh(geometry, matte(theme("soil"), { polygonOffset: true, polygonOffsetFactor: 2, polygonOffsetUnits: 2 }));
  surface.receiveShadow = true;

  const step = Math.max(GRID_M, roundStep(Math.max(high[0] - low[0], high[1] - low[1]) / 50)), lines = [];
  for (const axis of [0, 1]) {
    for (let mark = Math.ceil(low[axis] / step) * step; mark < high[axis]; mark += step) {
      const ends = [low, high].map(corner => (axis ? [corner[0], mark] : [mark, corner[1]]));
      lines.push(...pairs(finely(ends).map(place => aboveGround(ground, place, 0.02))).flat());
    }
  }
  const faint = new THREE.LineBasicMaterial({ color: theme("faint"), transparent: true, opacity: 0.25 });
  return [surface, new THREE.LineSegments(linesThrough(lines), faint)];
}

// A scan's points are round, and paler the higher they are.
function buildCloud({ centres, size, count }, { ground, shownHeight }) {
  const [low, high] = [theme("bark"), theme("twig")].map(name => new THREE.Color(name)), colour = new THREE.Color();
  const colours = new Float32Array(3 * count);
  for (let at = 0; at < 3 * count; at += 3) {
    const height = groundDown(ground, centres.subarray(at, at + 2)) - centres[at + 2];
    colour.lerpColors(low, high, clamp(height / shownHeight, 0, 1)).toArray(colours, at);
  }
  const geometry = new THREE.BufferGeometry();
  geometry.setAttribute("position", new THREE.BufferAttribute(centres, 3));
  geometry.setAttribute("color", new THREE.BufferAttribute(colours, 3));
  const material = new THREE.PointsMaterial({ vertexColors: true, size: size[0] / Math.tan(FIELD_OF_VIEW / 2) });
  material.onBeforeCompile = shader => {
    const round = "float off = length(gl_PointCoord - 0.5); if (off > 0.5) discard; diffuseColor.rgb *= 1.15 - off;";
    shader.fragmentShader = shader.fragmentShader.replace("#include <color_fragment>", "$&\n" + round);
  };
  return new THREE.Points(geometry, material);
}

function buildObstacles(episode) {
  const { ground, trees, limbs, blocks, cloud, shownHeight: top } = episode, bark = matte(theme("bark"));
  const ends = limbs.flatMap(limb => [[limb.slice(0, 3), limb[6]], [limb.slice(3, 6), limb[6]]]);
  const solids = [
    rods(trees.map(tree => [aboveGround(ground, tree, -tree[2]), aboveGround(ground, tree, top), tree[2]]), bark, 16),
    rods(limbs.map(limb => [limb.slice(0, 3), limb.slice(3, 6), limb[6]]), bark, 8),
    copies(new THREE.SphereGeometry(1, 8, 4), bark, ends, (part, [centre, radius]) => {
      part.position.set(...centre);
      part.scale.setScalar(radius);
    }),
    copies(new THREE.BoxGeometry(2, 2, 2), matte(theme("wall"), { transparent: true, opacity: 0.75 }), blocks, (part, block) => {
      part.position.fromArray(block);
      part.scale.fromArray(block, 3);
      part.rotation.z = block[6];
    }),
  ];
  for (const solid of solids) solid.castShadow = true;
  return new THREE.Group().add(...solids, ...cloud.map(layer => buildCloud(layer, episode)));
}

function dashed(points, color, dashSize, gapSize) {
  return new THREE.Line(linesThrough(points), new THREE.LineDashedMaterial({ color, dashSize, gapSize })).computeLineDistances();
}

// The fence, as a sheet, and the route and goal slots, whose heights are above the ground.
function buildPlan(episode) {
  const top = FENCE_SHARE * episode.shownHeight, faint = theme("faint"), bad = theme("bad");
  const fence = episode.fence.flatMap(ring => {
    const [foot, rail] = [0, top].map(height => finely([...ring, ring[0]]).map(place => aboveGround(episode.ground, place, height)));
    const sheet = pairs([...foot.keys()]).flatMap(([a, b]) => [foot[a], foot[b], rail[b], foot[a], rail[b], rail[a]]);
    return [new THREE.Mesh(linesThrough(sheet), flat(bad, 0.05)), dashed(rail, bad, 0.8, 0.5)];
  });
  const raised = point => aboveGround(episode.ground, point, -point[2]);
  const goals = copies(new THREE.RingGeometry(0.4, 0.45, 32), flat(faint, 1), episode.goals, (part, goal) => part.position.set(...raised(goal)));
  return [...fence, dashed(finely(episode.route).map(raised), faint, 0.15, 0.35), goals];
}

// Daylight, from behind and beside the start, with shadows over the whole ground.
function buildLights({ ground, route }) {
  const middle = vector(aboveGround(ground, [0, 1].map(axis => (ground.low[axis] + ground.high[axis]) / 2)));
  const reach = Math.hypot(ground.high[0] - ground.low[0], ground.high[1] - ground.low[1]) / 2;
  const sky = new THREE.HemisphereLight(0xffffff, 0x99968c, 0.78), sun = new THREE.DirectionalLight(0xffffff, 0.34);
  const bearing = firstHeading({ route }) + 2;
  sky.position.set(0, 0, -1);
  sun.position.copy(middle).addScaledVector(vector([Math.cos(bearing), Math.sin(bearing), -1.6]), reach);
  sun.target.position.copy(middle);
  sun.castShadow = true;
  sun.shadow.mapSize.set(2048, 2048);
  Object.assign(sun.shadow.camera, { left: -reach, right: reach, top: reach, bottom: -reach, far: 4 * reach });
  return [sky, sun, sun.target];
}
