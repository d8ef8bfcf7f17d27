const POLL_MS = 500, PATIENCE_MS = 3000;
const DECIDING = ["gathering", "flying", "holding", "arrived"];
const key = new URLSearchParams(location.search).get("key");
const element = (id) => document.getElementById(id);

async function ask(path) {
  const reply = await fetch(path, { headers: { Authorization: `Bearer ${key}` }, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** The worst that is known of a drone, as a level (good, warn or bad) and in words. */
function health(drone) {
  if (!drone.heard) return { level: "bad", text: drone.phase ? `silent for ${Math.round(drone.silent_s)} s` : "not heard" };
  const troubled = drone.note && drone.note !== "arrived";
  const remarks = [
    [!drone.same_site, "bad", "holds another site or fleet"],
    [drone.phase === "released", "bad", "the pilot or the autopilot has it"],
    [!drone.as_assigned, "warn", drone.update || "holds another model than it is assigned"],
    [drone.as_assigned && drone.update, "warn", drone.update],
    [troubled, "warn", drone.note],
    [drone.as_assigned && !drone.fit, "warn", "not fit to start; run swarm preflight"],
  ].filter(([applies]) => applies);
  return { level: remarks[0]?.[1] ?? "good", text: remarks.map((remark) => remark[2]).join("; ") || "good" };
}

function cells(drone) {
  if (!drone.phase) return Array(7).fill("");
  const deciding = drone.heard && DECIDING.includes(drone.phase);
  return [
    drone.phase,
    drone.battery_pct < 0 ? "?" : `${drone.battery_pct}%`,
    `${drone.progress_pct}%`,
    drone.position ? `${(Math.round(-10 * drone.position[2]) / 10 + 0).toFixed(1)} m` : "?",
    drone.peers_heard,
    deciding ? drone.skill ?? "own" : "",
    `${drone.model_version}${drone.as_assigned ? "" : ` → ${drone.assigned_version ?? "installed"}`}${drone.canary ? " canary" : ""}`,
  ];
}

/** Only what has changed is written, so that a selection survives. Text never becomes markup. */
function write(node, text, className = "") {
  if (node.textContent !== String(text)) node.textContent = text;
  node.className = className;
}

function show({ drones, assignment, logs }) {
  const table = element("drones");
  while (table.rows.length > drones.length) table.deleteRow(-1);
  drones.forEach((drone, index) => {
    const row = table.rows[index] ?? table.insertRow(), { level, text } = health(drone);
    [drone.id, drone.class, ...cells(drone), text].forEach((value, column, all) =>
      write(row.cells[column] ?? row.insertCell(), value, column === all.length - 1 ? level : ""));
  });
  const troubled = drones.filter((drone) => health(drone).level !== "good").length;
  const fleet = assignment?.fleet ? `model ${assignment.fleet.model_version}` : "as installed";
  write(element("heard"), `${drones.filter((drone) => drone.heard).length} of ${drones.length}`);
  write(element("attention"), troubled || "none", troubled ? "warn" : "good");
  write(element("assigned"), fleet + (assignment?.canary ? `; canary model ${assignment.canary.model_version}` : ""));
  write(element("logs"), `${logs.files} (${(logs.bytes / 2 ** 20).toFixed(1)} MiB)`);
}

async function watch() {
  for (let site = null; ; await new Promise((wake) => setTimeout(wake, POLL_MS))) {
    try {
      site ??= await ask("/v1/site");
      const swarm = await ask("/v1/swarm");
      show(swarm);
      drawMap(element("map"), site, swarm.drones, element("follow").checked);
      write(element("link"), "Live", "good");
    } catch (error) {
      site = null;  // the edge may come back with another
      write(element("link"), `No contact with the edge, so this is out of date (${error.message})`, "bad");
    }
    document.body.classList.toggle("stale", !site);
  }
}

watch();
