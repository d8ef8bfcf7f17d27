// The 3-D view's camera, and the gestures that move it.
// An orbit is `turn`, degrees clockwise from looking along the first leg; `tilt`, degrees down; and `pan`, in metres.

const FIELD_OF_VIEW = (40 * Math.PI) / 180;
const CLOSEST_EYE_M = 3;
const HOME_ORBIT = { turn: -65, tilt: 32, pan: [0, 0, 0] };
const TILTS = [-10, 89];
const DEGREES_PER_PX = 0.35;
const KEY_STEP_PX = 20;
const CLICK_WITHIN_PX = 5;
const WHEEL_PX_TO_HALVE = 500;

const orbitText = ({ turn, tilt, pan }) => [turn, tilt, ...pan].map(value => +value.toFixed(1)).join("_");

function orbitFrom(text) {
  const [turn, tilt, ...pan] = (text ?? "").split("_").map(Number);
  return pan.length === 3 && [turn, tilt, ...pan].every(Number.isFinite) ? { turn, tilt: clamp(tilt, ...TILTS), pan } : HOME_ORBIT;
}

// As on the map, zoom 0 shows the whole flight, within `bounds`, and towards 1 the camera closes in on the swarm.
// Returns how far it is from what it looks at, and the factor by which zoom 0 is farther than zoom 1.
function aimCamera(camera, view, bounds) {
  const { episode, orbit, zoom } = view, frame = frameAt(episode, view.time), team = followed(view);
  const swarm = team.reduce((sum, drone) => sum.add(vector(pointAt(episode, drone, frame))), vector([])).divideScalar(team.length);
  const halfView = Math.atan(Math.tan(FIELD_OF_VIEW / 2) * Math.min(camera.aspect, 1.9));
  const whole = (bounds.radius + CLOSEST_EYE_M) / Math.sin(halfView), range = whole / CLOSEST_EYE_M, distance = whole / range ** zoom;
  const target = swarm.lerp(bounds.center, (distance / whole) * (1 - zoom)).add(vector(orbit.pan));
  const bearing = firstHeading(episode) + (orbit.turn * Math.PI) / 180, tilt = (orbit.tilt * Math.PI) / 180;
  const ahead = vector([Math.cos(bearing) * Math.cos(tilt), Math.sin(bearing) * Math.cos(tilt), Math.sin(tilt)]);
  camera.position.copy(target).addScaledVector(ahead, -distance);
  camera.up.set(0, 0, -1);
  camera.lookAt(target);
  Object.assign(camera, { fov: (FIELD_OF_VIEW * 180) / Math.PI, near: distance / 20, far: distance + 4 * whole });
  camera.updateProjectionMatrix();
  camera.updateMatrixWorld();
  return { distance, range, bearing };
}

// Calls `orbit(right, down)` and `pan(right, down)` in pixels, `zoom(factor)`, and `click(event)` for a press that stays put.
function listenForGestures(canvas, { orbit, pan, zoom, click }) {
  const pointers = new Map();
  let travelled = 0;
  const grip = () => {
    const [first, second = first] = pointers.values();
    return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, span: Math.hypot(first.x - second.x, first.y - second.y) };
  };
  canvas.onpointerdown = event => {
    travelled = pointers.size || event.button ? Infinity : 0;
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = event => {
    if (!pointers.has(event.pointerId)) return;
    const was = grip();
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    const now = grip(), step = [now.x - was.x, now.y - was.y];
    travelled += Math.hypot(...step);
    (pointers.size > 1 || event.buttons > 1 || event.shiftKey ? pan : orbit)(...step);
    if (was.span && now.span) zoom(now.span / was.span);
  };
  canvas.onpointerup = canvas.onpointercancel = event => {
    if (pointers.delete(event.pointerId) && event.type === "pointerup" && travelled < CLICK_WITHIN_PX) click(event);
  };
  canvas.oncontextmenu = event => event.preventDefault();
  canvas.addEventListener("wheel", event => {
    event.preventDefault();
    zoom(2 ** ((-event.deltaY * (event.deltaMode ? KEY_STEP_PX : 1)) / WHEEL_PX_TO_HALVE));
  }, { passive: false });
  canvas.onkeydown = event => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
    event.preventDefault();
    if (step) (event.shiftKey ? pan : orbit)(...step.map(sign => sign * KEY_STEP_PX));
    else zoom(factor);
  };
}
