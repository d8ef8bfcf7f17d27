// The controls. The address follows the replay: #episode=3&t=12.5&zoom=0.5&drone=4 opens paused at that moment.
// A page that has the 3-D view adds &view=3d&orbit=… while it is shown.

const CLASS_HUES = [34, 212, 292, 168, 326, 70];
const ADDRESS_EVERY_MS = 400;  // browsers refuse a page that rewrites its address much more often
const PICK_WITHIN_PX = 24;
const episodes = JSON.parse(byId("episodes").textContent);
const linePlots = [...document.querySelectorAll(".plots canvas")];
const view = { episode: null, time: 0, zoom: 0, cones: true, picked: null, solid: false, orbit: null };
const hasSpace = Boolean(byId("space"));
let animation = null, addressTimer = null, onMap = [], redrawing = null;

function colourDrones(drones) {
  const kinds = [...new Set(drones.map(drone => drone.kind))];
  for (const drone of drones) {
    const alike = drones.filter(other => other.kind === drone.kind);
    const shade = (alike.indexOf(drone) + 0.5) / alike.length - 0.5;
    const hue = CLASS_HUES[kinds.indexOf(drone.kind) % CLASS_HUES.length];
    drone.colour = `hsl(${hue - 40 * shade} 85% ${47 + 14 * shade}%)`;
  }
}

function writeAddress() {
  const address = new URLSearchParams({ episode: view.episode.number, t: +view.time.toFixed(2) });
  if (view.zoom) address.set("zoom", +view.zoom.toFixed(2));
  if (view.picked !== null) address.set("drone", view.episode.drones[view.picked].id);
  if (view.solid) address.set("view", "3d");
  if (view.solid && orbitText(view.orbit) !== orbitText(HOME_ORBIT)) address.set("orbit", orbitText(view.orbit));
  history.replaceState(null, "", "#" + address);
  clearTimeout(addressTimer);
  addressTimer = null;
}

// The map, or the 3-D view once that is ready. Where it cannot be had, the map stays, and a line says why.
function drawStage() {
  const { episode } = view, solid = view.solid && !space.trouble && Boolean(episode.unpacked);
  if (hasSpace) {
    if (view.solid && !solid && !space.trouble) episode.preparing ??= prepareSpace(episode).then(draw);
    if (episode.slice) episode.slice.unpacking ??= unpackCells(episode.slice).then(draw);
    byId("replay").classList.toggle("solid", solid);
    byId("no-space").textContent = view.solid ? space.trouble : "";
    for (const button of document.querySelectorAll("[data-view]")) button.ariaPressed = (button.dataset.view === "3d") === view.solid;
  }
  onMap = solid ? drawSpace(view) : drawMap(byId("map"), view);
}

function draw() {
  if (!view.episode) return;
  byId("time").value = view.time;
  byId("clock").textContent = tenths(view.time) + " s";
  byId("zoom").value = view.zoom;
  drawStage();
  if (hasSpace) showKey(view.episode);
  for (const canvas of linePlots) drawLines(canvas, view);
  drawSkills(byId("skill"), view);
  showStates(view);
  followEvents(view.time);
  addressTimer ??= setTimeout(writeAddress, ADDRESS_EVERY_MS);
}

// For events that may come faster than frames.
function drawSoon() {
  cancelAnimationFrame(redrawing);
  if (animation === null) redrawing = requestAnimationFrame(draw);
}

function pause() {
  cancelAnimationFrame(animation);
  animation = null;
  byId("play").textContent = "Play";
}

function play() {
  const { startSeconds, endSeconds } = view.episode;
  if (view.time >= endSeconds) view.time = startSeconds;
  let before = null;
  const advance = now => {
    view.time = Math.min(view.time + ((now - (before ?? now)) / 1000) * byId("speed").value, endSeconds);
    before = now;
    draw();
    if (view.time < endSeconds) animation = requestAnimationFrame(advance);
    else pause();
  };
  animation = requestAnimationFrame(advance);
  byId("play").textContent = "Pause";
}

function seek(seconds) {
  pause();
  view.time = clamp(seconds, view.episode.startSeconds, view.episode.endSeconds);
  draw();
}

// Picks out the drone at an index, or none.
function pick(index) {
  view.picked = index >= 0 ? index : null;
  byId("picked").selectedIndex = index + 1;
  fillEvents(view, seek);
  draw();
}

const togglePick = index => pick(index === view.picked ? -1 : index);

function pickAt(event) {
  const away = onMap.map(([x, y]) => Math.hypot(x - event.offsetX, y - event.offsetY)), least = Math.min(...away);
  togglePick(least <= PICK_WITHIN_PX ? away.indexOf(least) : -1);
}

function showEpisode(number, outcome, command) {
  pause();
  clearTimeout(addressTimer);
  addressTimer = null;
  view.episode = episodes.find(episode => episode.number === number) ?? null;
  document.body.classList.toggle("absent", !view.episode);
  for (const tab of document.querySelectorAll("nav button")) tab.ariaPressed = tab.dataset.episode === number;
  byId("outcome").textContent = outcome;
  byId("command").textContent = command;
  byId("again").hidden = !command;
}

function showAbsent(number) {
  const listed = [...document.querySelectorAll("[data-failure]")].find(item => item.dataset.failure === number);
  const name = `${byId("unit").textContent.toLowerCase()} ${number}`;
  const outcome = `This report has no replay of ${name}. ${listed?.querySelector("span").textContent ?? ""}`;
  showEpisode(number, outcome.trim(), listed?.querySelector("code")?.textContent ?? "");
}

// Without a time, a failure opens paused where it first went wrong, and a success plays from the start of the route.
function openAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1)), number = wanted.get("episode") ?? episodes[0].number;
  const episode = episodes.find(other => other.number === number);
  if (!episode) return showAbsent(number);
  showEpisode(number, episode.outcome, episode.command);
  colourDrones(episode.drones);
  fillDrones(episode, togglePick);
  fillSkills(episode);
  byId("remarks").replaceChildren(...episode.remarks.map(text => element("li", {}, text)));
  Object.assign(byId("time"), { min: episode.startSeconds, max: episode.endSeconds });
  view.zoom = clamp(+wanted.get("zoom") || 0, 0, 1);
  if (hasSpace) Object.assign(view, { solid: wanted.get("view") === "3d", orbit: orbitFrom(wanted.get("orbit")) });
  const trouble = episode.success ? null : episode.events.find(event => TROUBLE_COLOURS[event.kind] === "bad");
  view.time = clamp(+(wanted.get("t") ?? trouble?.time) || 0, episode.startSeconds, episode.endSeconds);
  pick(episode.drones.findIndex(drone => String(drone.id) === wanted.get("drone")));
  if (!wanted.has("t") && !trouble && !matchMedia("(prefers-reduced-motion)").matches) play();
}

document.onclick = ({ target }) => {
  if (target.matches("[data-copy]")) copyCommand(target);
  if (target.matches("#to-failures")) byId("failures").scrollIntoView();
  if (target.matches("[data-view]")) {
    view.solid = target.dataset.view === "3d";
    draw();
  }
  if (target.matches("[data-episode]")) {
    if (view.episode) writeAddress();  // so that Back returns to this moment
    history.pushState(null, "", "#" + new URLSearchParams({ episode: target.dataset.episode, ...(view.solid && { view: "3d" }) }));
    openAddress();
    if (target.closest("#failures")) byId("replay").scrollIntoView();
  }
};
byId("play").onclick = () => (animation === null ? play() : pause());
byId("time").oninput = event => seek(+event.target.value);
byId("picked").onchange = event => pick(event.target.selectedIndex - 1);
byId("map").onclick = pickAt;
if (hasSpace) controlSpace(view, drawSoon, pickAt);
for (const canvas of [...linePlots, byId("skill")]) {
  canvas.onpointerdown = canvas.onpointermove = event => {
    if (event.buttons === 1) seek(timeAt(event, view.episode));
  };
}
byId("zoom").oninput = byId("cones").onchange = () => {
  Object.assign(view, { zoom: +byId("zoom").value, cones: byId("cones").checked });
  draw();
};
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = draw;
window.onhashchange = openAddress;
openAddress();
