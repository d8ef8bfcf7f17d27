// The drones, their trails and what one has mapped, as three.js objects that follow the replay.

const LEAST_DRONE_PX = 12;
const TRAIL_M = 0.022;
const SIGHT_SHOWN_M = 1.1;
const VOXEL_HUES = [0.5, 0.2];  // from the lowest cell to the highest: teal to lime, between the hues of the drones
const VOXEL_LIGHTNESS = [0.36, 0.6];
const VOXEL_HEIGHTS_M = 6;

const pointAt = (episode, drone, frame) => [...placeAt(episode, drone, frame), -sample(episode.height[drone], frame)];

// three.js reads only the older way of writing a colour.
function droneColour(drone) {
  const [hue, saturation, lightness] = drone.colour.match(/[-\d.]+/g);
  return new THREE.Color().setHSL(hue / 360, saturation / 100, lightness / 100);
}

// A quadcopter of radius 1, nose along x.
function buildAirframe(colour) {
  const rotors = [0.5, 1.5, 2.5, 3.5].map(arm => [0.62 * Math.cos((arm * Math.PI) / 2), 0.62 * Math.sin((arm * Math.PI) / 2)]);
  const dark = matte(theme("ink"));
  return new THREE.Group().add(
    rods([...rotors.map(rotor => [[0, 0, 0], [...rotor, 0], 0.07]), [[-0.3, 0, 0.04], [0.45, 0, 0.04], 0.2]], dark, 8),
    rods(rotors.map(rotor => [[...rotor, -0.16], [...rotor, -0.08], 0.38]), matte(colour, { emissive: colour, emissiveIntensity: 0.25 }), 20),
  );
}

// The edges of a camera's field of view, cut short. That of a planar one is a flat fan.
function buildSight({ view, verticalView }, colour) {
  const ray = (azimuth, elevation) =>
    [Math.cos(azimuth) * Math.cos(elevation), Math.sin(azimuth) * Math.cos(elevation), -Math.sin(elevation)].map(part => part * SIGHT_SHOWN_M);
  const arc = elevation => Array.from({ length: 25 }, (_, step) => ray(view * (step / 24 - 0.5), elevation));
  const [upper, lower] = [arc(verticalView / 2), arc(-verticalView / 2)], lens = [0, 0, 0];
  const outline = [lens, ...upper, lens, ...lower, lens, upper[0], lower[0], lens, upper.at(-1), lower.at(-1)];
  return new THREE.Line(linesThrough(outline), new THREE.LineBasicMaterial({ color: colour, transparent: true, opacity: 0.55 }));
}

function buildDrone(episode, index) {
  const drone = episode.drones[index], colour = droneColour(drone);
  const path = episode.north[index].map((_, frame) => pointAt(episode, index, frame));
  const airframe = buildAirframe(colour), sight = buildSight(drone, colour), body = new THREE.Group().add(airframe, sight);
  const trail = rods(pairs(path).map(ends => [...ends, TRAIL_M]), flat(colour, 1), 4);
  const line = () => new THREE.LineBasicMaterial({ color: colour, transparent: true });
  const thread = new THREE.Line(linesThrough(path), line());  // the trail, from too far to see its rods
  const plumb = new THREE.Line(linesThrough([[0, 0, 0], [0, 0, 1]]), line());  // down to the ground, to show the height
  return { airframe, sight, body, trail, thread, plumb, parts: [body, trail, thread, plumb] };
}

// `metresAt(point)` is the size of a pixel there.
function poseDrone({ airframe, sight, body, trail, thread, plumb }, view, index, metresAt) {
  const { episode } = view, frame = frameAt(episode, view.time), point = pointAt(episode, index, frame);
  const [north, east] = episode.lean.map(axis => Math.tan(sample(axis[index], frame)));
  body.position.set(...point);
  body.quaternion.setFromUnitVectors(vector([0, 0, -1]), vector([north, east, -1]).normalize());
  body.rotateZ(sample(episode.yaw[index], frame));
  airframe.scale.setScalar(Math.max(episode.drones[index].radius, LEAST_DRONE_PX * metresAt(point)));
  sight.visible = view.cones && opacity(view, index) === 1;
  trail.count = Math.floor(frame);
  thread.geometry.setDrawRange(0, trail.count + 1);
  trail.material.opacity = thread.material.opacity = opacity(view, index);
  plumb.position.set(...point);
  plumb.scale.z = Math.max(groundDown(episode.ground, point) - point[2], 1e-3);
  plumb.material.opacity = 0.4 * opacity(view, index);
}

// The snapshot to show: the latest so far of the picked drone, or else of the first whose map was recorded.
function snapshotAt({ episode, time, picked }) {
  const drone = picked ?? episode.mapped[0]?.drone;
  return episode.mapped.findLast(snapshot => snapshot.drone === drone && snapshot.time <= time + 1e-6);
}

function describeSnapshot(view) {
  const { episode, picked } = view, snapshot = snapshotAt(view), id = drone => episode.drones[drone].id;
  const recorded = [...new Set(episode.mapped.map(({ drone }) => drone))];
  if (snapshot) {
    return `Drone ${id(snapshot.drone)}'s map at ${tenths(snapshot.time)} s: ${snapshot.count.toLocaleString("en")} occupied cells`;
  }
  if (!recorded.length) return "";
  if (picked === null || recorded.includes(picked)) return `Drone ${id(picked ?? recorded[0])} has no map yet`;
  return `Only the map of drone ${recorded.map(id).join(", ")} was recorded`;
}

function buildVoxels(episode) {
  const most = extent([1, ...episode.mapped.map(({ count }) => count)])[1];
  const mesh = new THREE.InstancedMesh(new THREE.BoxGeometry(0.92, 0.92, 0.92), matte(0xffffff), most);
  mesh.setColorAt(0, new THREE.Color());  // so that its shader is made with colours
  mesh.count = 0;
  return mesh;
}

// Each cell is coloured by its height above the ground.
function fillVoxels(mesh, snapshot, ground) {
  if (mesh.userData.snapshot === snapshot) return;
  mesh.userData.snapshot = snapshot;
  mesh.count = snapshot?.count ?? 0;
  if (!snapshot) return;
  const matrix = new THREE.Matrix4().makeScale(...snapshot.size), colour = new THREE.Color();
  for (let cell = 0; cell < snapshot.count; cell++) {
    const centre = snapshot.centres.subarray(3 * cell, 3 * cell + 3);
    const share = clamp((groundDown(ground, centre) - centre[2]) / VOXEL_HEIGHTS_M, 0, 1);
    mesh.setMatrixAt(cell, matrix.setPosition(...centre));
    mesh.setColorAt(cell, colour.setHSL(sample(VOXEL_HUES, share), 0.62, sample(VOXEL_LIGHTNESS, share)));
  }
  mesh.instanceMatrix.needsUpdate = mesh.instanceColor.needsUpdate = true;
}
