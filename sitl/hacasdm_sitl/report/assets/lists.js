// The list of events, the table of what each drone is doing, and the legends.

const CLEARANCE_SHOWN_M = 2;

// Text among the `children` stays text.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const swatch = colour => element("i", { style: "background: " + colour });
const tenths = value => (Math.round(value * 10) / 10 + 0).toFixed(1);  // + 0, or it could be "-0.0"

function fillSkills(episode) {
  const skills = [...new Set(episode.skill.flat())].sort((a, b) => a - b);
  const item = skill => element("li", {}, swatch(skillColour(skill)), skill < 0 ? "no skill" : "skill " + skill);
  byId("skills").replaceChildren(...skills.map(item));
}

// The key lists only the kinds of obstacle that the episode has.
function showKey({ limbs, blocks, cloud, ground, mapped }) {
  const held = { limb: limbs.length, block: blocks.length, scan: cloud.length, contour: ground.contours?.lines.length, voxel: mapped.length };
  for (const [mark, count] of Object.entries(held)) document.querySelector("#key ." + mark).parentElement.hidden = !count;
  byId("contour-step").textContent = ground.contours?.step;
  byId("show-mapped").parentElement.hidden = !mapped.length;
}

// While a drone is picked out, only its own events are listed.
function fillEvents(view, goTo) {
  byId("events").replaceChildren(...view.episode.events.filter(event => concerns(view, event)).map(event => {
    const words = element("span", {}, `${event.who}${event.place ? "" : ":"} ${event.text}`);
    const properties = { className: event.kind, value: event.time, onclick: () => goTo(event.time) };
    return element("li", {}, element("button", properties, element("time", {}, tenths(event.time)), words));
  }));
}

// Marks the latest event so far, and scrolls the list, but not the page, to keep it in sight.
function followEvents(time) {
  const list = byId("events"), buttons = [...list.querySelectorAll("button")];
  const latest = buttons.findLast(button => +button.value <= time + 1e-6);
  if (latest?.ariaCurrent === "true") return;
  for (const button of buttons) button.ariaCurrent = button === latest;
  const top = latest?.offsetTop - list.scrollTop;
  if (top < 0 || top + latest?.offsetHeight > list.clientHeight) list.scrollTop = latest.offsetTop - list.clientHeight / 3;
}

function fillDrones(episode, pick) {
  byId("picked").replaceChildren(
    new Option("All drones", ""), ...episode.drones.map(drone => new Option("Drone " + drone.id, drone.id)),
  );
  byId("drones").replaceChildren(...episode.drones.map((drone, index) => {
    const name = element("td", {}, swatch(drone.colour), `${drone.id} ${drone.kind}${drone.faulted ? " (fault)" : ""}`);
    return element("tr", { onclick: () => pick(index) }, name, ...[1, 2, 3, 4].map(() => element("td", {})));
  }));
}

// A drone's latest phase, the faults that have struck it, and whether its shield is acting.
function doing(episode, drone, time) {
  const past = episode.events.filter(event => event.time <= time + 1e-6 && event.drones.includes(drone));
  const phase = past.findLast(event => event.kind === "phase")?.text;
  const faults = past.filter(event => event.kind === "fault").map(event => event.text);
  const shielded = episode.shielded[drone][Math.round(frameAt(episode, time))];
  return [phase, ...faults, shielded && "shield acting"].filter(Boolean).join("; ");
}

// Over the frame that ends at or just before `frame`, so that at a contact it is the speed of impact.
function groundSpeed(episode, drone, frame) {
  const to = Math.max(Math.floor(frame), 1), [was, now] = [to - 1, to].map(at => placeAt(episode, drone, at));
  return Math.hypot(now[0] - was[0], now[1] - was[1]) / (timeOf(episode, to) - timeOf(episode, to - 1)) || 0;
}

function showStates({ episode, time, picked }) {
  const frame = frameAt(episode, time);
  [...byId("drones").rows].forEach((row, drone) => {
    const gap = episode.clearance[drone][Math.ceil(frame - 1e-6)];
    const texts = [
      doing(episode, drone, time), tenths(groundSpeed(episode, drone, frame)), tenths(sample(episode.height[drone], frame)),
      gap < CLEARANCE_SHOWN_M ? gap.toFixed(2) : "over " + CLEARANCE_SHOWN_M,
    ];
    texts.forEach((text, column) => (row.cells[column + 1].textContent = text));
    row.classList.toggle("picked", drone === picked);
  });
}

// The text is selected too, for a browser that withholds the clipboard.
async function copyCommand(button) {
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  button.onblur = () => (button.textContent = "Copy");
}
