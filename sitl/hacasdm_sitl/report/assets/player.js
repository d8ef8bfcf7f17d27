// The controls. An address ending in #episode=3&t=12.5&zoom=0.5 opens paused at that moment.

const CLASS_HUES = [34, 212, 292, 168, 326, 70];
const episodes = JSON.parse(byId("episodes").textContent);
const tabs = [...document.querySelectorAll("nav button")];
const linePlots = [...document.querySelectorAll(".plots canvas")];
let episode, time = 0, animation = null;

function colourDrones(drones) {
  const kinds = [...new Set(drones.map(drone => drone.kind))];
  for (const drone of drones) {
    const alike = drones.filter(other => other.kind === drone.kind);
    const shade = (alike.indexOf(drone) + 0.5) / alike.length - 0.5;
    const hue = CLASS_HUES[kinds.indexOf(drone.kind) % CLASS_HUES.length];
    drone.colour = `hsl(${hue - 40 * shade} 85% ${47 + 14 * shade}%)`;
  }
}

function fillLegend(list, entries) {
  list.replaceChildren(...entries.map(([colour, text]) => {
    const item = document.createElement("li"), swatch = document.createElement("i");
    swatch.style.background = colour;
    item.append(swatch, text);
    return item;
  }));
}

function draw() {
  byId("time").value = time;
  byId("clock").textContent = time.toFixed(1) + " s";
  drawMap(byId("map"), episode, time, +byId("zoom").value, byId("cones").checked);
  for (const canvas of linePlots) drawLines(canvas, episode, time);
  drawSkills(byId("skill"), episode, time);
}

function pause() {
  cancelAnimationFrame(animation);
  animation = null;
  byId("play").textContent = "Play";
}

function play() {
  if (time >= duration(episode)) time = 0;
  let before = null;
  const advance = now => {
    time = Math.min(time + ((now - (before ?? now)) / 1000) * byId("speed").value, duration(episode));
    before = now;
    draw();
    if (time < duration(episode)) animation = requestAnimationFrame(advance);
    else pause();
  };
  animation = requestAnimationFrame(advance);
  byId("play").textContent = "Pause";
}

function seek(seconds) {
  pause();
  time = clamp(seconds, 0, duration(episode));
  draw();
}

function choose(index) {
  episode = episodes[index];
  colourDrones(episode.drones);
  tabs.forEach((tab, other) => tab.setAttribute("aria-pressed", other === index));
  byId("outcome").textContent = episode.outcome;
  byId("time").max = duration(episode);
  const name = drone => `${drone.id} ${drone.kind}${drone.faulted ? " (fault)" : ""}`;
  fillLegend(byId("drones"), episode.drones.map(drone => [drone.colour, name(drone)]));
  const skills = [...new Set(episode.skill.flat())].sort((a, b) => a - b);
  fillLegend(byId("skills"), skills.map(skill => [skillColour(skill), skill < 0 ? "no skill" : "skill " + skill]));
  seek(0);
  if (!matchMedia("(prefers-reduced-motion)").matches) play();
}

function openAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  byId("zoom").value = +wanted.get("zoom") || 0;
  choose(Math.max(0, episodes.findIndex(({ number }) => number === wanted.get("episode"))));
  if (wanted.has("t")) seek(+wanted.get("t") || 0);
}

tabs.forEach((tab, index) => (tab.onclick = () => choose(index)));
byId("play").onclick = () => (animation === null ? play() : pause());
byId("time").oninput = event => seek(+event.target.value);
for (const canvas of [...linePlots, byId("skill")]) {
  canvas.onpointerdown = canvas.onpointermove = event => {
    if (event.buttons === 1) seek(timeAt(event, episode));
  };
}
byId("zoom").oninput = byId("cones").onchange = window.onresize = draw;
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
window.onhashchange = openAddress;
openAddress();
