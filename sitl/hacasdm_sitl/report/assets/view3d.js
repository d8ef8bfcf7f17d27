// The 3-D view. three.js draws the solids, and a plain canvas over it has the names and marks, which nothing hides.
// Nothing is unpacked or started until the view is first asked for.

const space = { starting: null, renderer: null, camera: null, built: null, aim: null, trouble: "" };

async function startSpace() {
  if (!byId("three")) throw new Error("this report was written without three.js");
  const context = byId("solids").getContext("webgl2", { antialias: true });
  if (!context) throw new Error("this browser has no WebGL 2");
  await unpackThree();
  space.renderer = new THREE.WebGLRenderer({ canvas: byId("solids"), context });
  Object.assign(space.renderer.shadowMap, { enabled: true, autoUpdate: false, type: THREE.PCFSoftShadowMap });
  space.camera = new THREE.PerspectiveCamera();
}

// Resolves once `drawSpace` can draw the episode, or `space.trouble` says why not.
async function prepareSpace(episode) {
  try {
    await (space.starting ??= startSpace());
    await (episode.unpacking ??= Promise.all([...episode.cloud, ...episode.mapped].map(unpackCells)));
    episode.unpacked = true;
  } catch (error) {
    space.trouble = `There is no 3-D view: ${error.message}.`;
  }
}

function buildSpace(episode) {
  space.built?.scene.traverse(part => [part, part.geometry, part.material].forEach(held => held?.dispose?.()));
  const scene = new THREE.Scene(), obstacles = buildObstacles(episode), voxels = buildVoxels(episode);
  const drones = episode.drones.map((_, index) => buildDrone(episode, index));
  const flown = episode.north.flatMap((path, drone) => path.map((_, frame) => pointAt(episode, drone, frame)));
  const bounds = new THREE.Sphere().setFromPoints([...episode.route, ...flown].map(vector));
  scene.background = new THREE.Color(theme("sky"));
  scene.fog = new THREE.Fog(theme("sky"));
  scene.add(...buildLights(episode), ...buildGround(episode.ground), ...buildPlan(episode), obstacles, voxels);
  scene.add(...drones.flatMap(drone => drone.parts));
  space.renderer.shadowMap.needsUpdate = true;
  return { episode, sky: theme("sky"), scene, obstacles, voxels, drones, bounds };
}

// The size of a pixel at a distance from the camera.
const metresPerPixel = distance => (2 * distance * Math.tan(FIELD_OF_VIEW / 2)) / byId("space").clientHeight;

// Returns where on the canvas each drone is.
function drawSpace(view) {
  const { episode } = view, { renderer, camera } = space, { pen, width, height } = surface(byId("labels"));
  if (space.built?.episode !== episode || space.built.sky !== theme("sky")) space.built = buildSpace(episode);
  const { scene, obstacles, voxels, drones, bounds } = space.built, frame = frameAt(episode, view.time);
  const ratio = Math.min(devicePixelRatio, 2), { width: wide, height: high } = renderer.domElement;
  if (wide !== Math.floor(width * ratio) || high !== Math.floor(height * ratio)) renderer.setDrawingBufferSize(width, height, ratio);
  camera.aspect = width / height;
  space.aim = aimCamera(camera, view, bounds);
  Object.assign(scene.fog, { near: space.aim.distance, far: space.aim.distance + 3 * bounds.radius + 30 });

  const metresAt = point => metresPerPixel(camera.position.distanceTo(vector(point)));
  drones.forEach((drone, index) => poseDrone(drone, view, index, metresAt));
  fillVoxels(voxels, byId("show-mapped").checked ? snapshotAt(view) : undefined, episode.ground);
  renderer.shadowMap.needsUpdate ||= obstacles.visible !== byId("show-world").checked;
  obstacles.visible = byId("show-world").checked;
  renderer.render(scene, camera);

  const place = point => {
    const { x, y, z } = vector(point).project(camera);
    return Math.abs(z) < 1 ? [((1 + x) * width) / 2, ((1 - y) * height) / 2] : [-width, -height];  // or it is behind
  };
  drawMarks(pen, view, event => event.drones.slice(0, event.place ? 1 : undefined)
    .map(drone => place(pointAt(episode, drone, frameAt(episode, event.time)))));
  const points = episode.drones.map((_, index) => pointAt(episode, index, frame)), places = points.map(place);
  for (const index of pickedLast(view)) {
    const size = drones[index].airframe.scale.x / metresAt(points[index]), [x, y] = places[index];
    pen.globalAlpha = Math.sqrt(opacity(view, index));
    if (episode.shielded[index][Math.round(frame)]) circle(pen, [x, y], size + 4, theme("ink"), 1);
    circle(pen, [x, y - size - 12], 9, theme("card"));
    circle(pen, [x, y - size - 12], 9, episode.drones[index].colour, 1.5);
    label(pen, episode.drones[index].id, [x, y - size - 11], theme("ink"));
  }
  pen.globalAlpha = 1;
  circle(pen, [24, height - 22], 19, theme("card"));
  drawCompass(pen, height - 22, space.aim.bearing + Math.PI / 2);
  byId("snapshot").textContent = byId("show-mapped").checked ? describeSnapshot(view) : "";
  return places;
}

// `changed` is called after each move of the camera, and `click` for a press that did not move it.
function controlSpace(view, changed, click) {
  const change = orbit => {
    view.orbit = { ...view.orbit, ...orbit };
    changed();
  };
  const orbit = (right, down) => change({
    turn: (view.orbit.turn + right * DEGREES_PER_PX) % 360, tilt: clamp(view.orbit.tilt + down * DEGREES_PER_PX, ...TILTS),
  });
  const pan = (right, down) => {
    const shift = vector([-right, down, 0]).applyQuaternion(space.camera.quaternion);
    change({ pan: vector(view.orbit.pan).addScaledVector(shift, metresPerPixel(space.aim.distance)).toArray() });
  };
  const zoom = factor => {
    view.zoom = clamp(view.zoom + Math.log(factor) / Math.log(space.aim.range), 0, 1);
    changed();
  };
  listenForGestures(byId("labels"), { orbit, pan, zoom, click });
  byId("recentre").onclick = () => change(HOME_ORBIT);
  byId("show-world").onchange = byId("show-mapped").onchange = changed;
  byId("solids").addEventListener("webglcontextrestored", () => {
    space.built = null;
    changed();
  });
}
