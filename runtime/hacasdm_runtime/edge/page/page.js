const POLL_MS = 500, PATIENCE_MS = 3000, MOST_NAMED = 5;
const DECIDING = ["gathering", "flying", "holding", "arrived"];
const key = new URLSearchParams(location.search).get("key").trim();
const element = (id) => document.getElementById(id);
const columns = [...document.querySelectorAll("th")].map((heading) => heading.textContent);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

class Refusal extends Error {}

async function ask(path) {
  const reply = await fetch(path, { headers: { Authorization: `Bearer ${key}` }, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) throw new Refusal(await reply.text());
  return reply.json();
}

/** The worst of a drone's health, which the edge has judged: trouble, warning, good, or for one that is off, info. */
function level(drone) {
  const worst = ["trouble", "warning"].find((name) => drone.health.some((line) => line.level === name));
  return worst ?? (drone.heard ? "good" : "info");
}

function ago(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit} ago`;
}

function lastPlace({ position: [north, east], latitude_deg, longitude_deg, age_s }) {
  const local = `${north.toFixed(1)} m north, ${east.toFixed(1)} m east`;
  const global = latitude_deg === undefined ? "" : ` (${latitude_deg.toFixed(6)}, ${longitude_deg.toFixed(6)})`;
  return `last known place, ${ago(age_s)}: ${local}${global}`;
}

/** A drone's cells. Each is a list of lines, and a line is text, or its `text` and `level`. */
function cells(drone) {
  const health = [
    ...(level(drone) === "good" ? [{ level: "good", text: "good" }] : []),
    ...drone.health,
    ...(drone.place && !drone.place.live ? [{ level: "info", text: lastPlace(drone.place) }] : []),
  ];
  if (!drone.state) return [[drone.id], [drone.class], ...Array(7).fill([]), health];
  const assigned = drone.as_assigned ? "" : ` → ${drone.assigned_version ?? "installed"}`;
  return [
    [drone.id],
    [drone.class],
    drone.heard ? [drone.state] : [drone.state, { level: level(drone), text: ago(drone.silent_s) }],
    [drone.battery_pct < 0 ? "?" : `${drone.battery_pct}%`],
    [`${drone.progress_pct}%`],
    [drone.position ? `${(Math.round(-10 * drone.position[2]) / 10 + 0).toFixed(1)} m` : "?"],
    [drone.peers_heard],
    drone.heard && DECIDING.includes(drone.phase) ? [drone.skill ?? "own"] : [],
    [`${drone.model_version}${assigned}${drone.canary ? " canary" : ""}`],
    health,
  ];
}

/** Only what has changed is written, so that a selection survives. Text never becomes markup. */
function write(node, text, className = "") {
  if (node.textContent !== String(text)) node.textContent = text;
  node.className = className;
}

function writeLines(node, lines) {
  while (node.children.length > lines.length) node.lastChild.remove();
  lines.forEach((line, index) =>
    write(node.children[index] ?? node.appendChild(document.createElement("div")), line.text ?? line, line.level));
}

function showDrones(drones) {
  const table = element("drones");
  while (table.rows.length > drones.length) table.deleteRow(-1);
  drones.forEach((drone, index) => {
    const row = table.rows[index] ?? table.insertRow();
    row.classList.toggle("silent", !drone.heard);
    cells(drone).forEach((lines, column) => {
      const cell = row.cells[column] ?? row.insertCell();
      cell.dataset.label = columns[column];
      writeLines(cell, lines);
    });
  });
}

/** A swarm that flies, or has landed at its goal, fails preflight with nothing wrong. That is said, and not in red. */
function showPreflight({ ok, findings, lines }, drones, troubled) {
  const warnings = findings.length ? `, with ${counted(findings.length, "warning")}` : "";
  const why = drones.some((drone) => drone.heard && drone.armed) ? "in flight" : "after a flight";
  if (ok) write(element("verdict"), `passes${warnings}`, warnings ? "warning" : "good");
  else write(element("verdict"), troubled ? "fails" : `fails: ${why}`, troubled ? "trouble" : "info");
  writeLines(element("preflight"), lines.length ? lines : ["Nothing."]);
}

function show({ drones, preflight, assignment, logs }) {
  const troubled = drones.filter((drone) => level(drone) === "trouble").map((drone) => drone.id);
  const named = `drone${troubled.length > 1 ? "s" : ""} ${troubled.join(", ")}`;
  const attention = troubled.length > MOST_NAMED ? counted(troubled.length, "drone") : named;
  const fleet = assignment?.fleet ? `model ${assignment.fleet.model_version}` : "as installed";
  showDrones(drones);
  showPreflight(preflight, drones, troubled.length > 0);
  write(element("heard"), `${drones.filter((drone) => drone.heard).length} of ${drones.length}`);
  write(element("attention"), troubled.length ? attention : "none", troubled.length ? "trouble" : "good");
  write(element("assigned"), fleet + (assignment?.canary ? `; canary model ${assignment.canary.model_version}` : ""));
  write(element("logs"), `${logs.files} (${(logs.bytes / 2 ** 20).toFixed(1)} MiB)`);
}

/** The edge keeps the tracks, and sends only their new points. */
function extendTracks(tracks, drones) {
  for (const { id, flight_start_s, track = [] } of drones) {
    if (!tracks.has(id) || tracks.get(id).start !== flight_start_s) tracks.set(id, { start: flight_start_s, points: [] });
    tracks.get(id).points.push(...track);
  }
}

async function watch() {
  for (let site = null, tracks, since; ; await new Promise((wake) => setTimeout(wake, POLL_MS))) {
    try {
      if (!site) [site, tracks, since] = [await ask("/v1/site"), new Map(), 0];
      const swarm = await ask(`/v1/swarm?since=${since}`);
      since = Math.max(since, swarm.moment_s);
      extendTracks(tracks, swarm.drones);
      show(swarm);
      drawMap(element("map"), site, swarm.drones, tracks, element("follow").checked);
      write(element("directions"), site.directions);
      write(element("link"), "Live", "good");
    } catch (error) {
      site = null;  // the edge may come back with another
      const cause = error instanceof Refusal ? `The edge refuses: ${error.message}` : "No contact with the edge.";
      write(element("link"), `${cause} What is below is out of date.`, "trouble");
    }
    document.body.classList.toggle("stale", !site);
  }
}

watch();
