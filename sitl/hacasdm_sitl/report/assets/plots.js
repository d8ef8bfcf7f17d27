// Plots against time, with a cursor at the replay's moment.

const MARGIN = { left: 40, right: 10, top: 8, bottom: 22 };
const SKILL_COLOURS = ["#4c9f87", "#e2b23c", "#8c6fc4", "#d9728f", "#5b9bd5", "#8a9458"];
const skillColour = skill => (skill < 0 ? theme("line") : SKILL_COLOURS[skill % SKILL_COLOURS.length]);

// The time at a pointer event on a plot.
const timeAt = (event, episode) =>
  (duration(episode) * (event.offsetX - MARGIN.left)) / (event.target.clientWidth - MARGIN.left - MARGIN.right);

// Draws the time axis, then `drawBody(pen, x of a frame, top, bottom)`, then contacts and the cursor.
function drawTimePlot(canvas, episode, time, drawBody) {
  const { pen, width, height } = surface(canvas);
  const span = duration(episode) || 1, bottom = height - MARGIN.bottom;
  const x = seconds => MARGIN.left + (seconds / span) * (width - MARGIN.left - MARGIN.right);
  const step = roundStep((60 * span) / width);
  for (let mark = 0; mark * step <= span; mark++) {
    label(pen, +(mark * step).toFixed(2) + " s", [Math.min(x(mark * step), width - 16), height - 8], theme("faint"));
  }
  drawBody(pen, frame => x(Math.min(frame * episode.frameSeconds, span)), MARGIN.top, bottom);
  const rule = seconds => [[x(seconds), MARGIN.top], [x(seconds), bottom]];
  for (const contact of episode.contacts) stroke(pen, rule(contact.time), theme("bad"), 1, [3, 3]);
  stroke(pen, rule(time), theme("ink"), 1.5);
}

function drawLines(canvas, episode, time) {
  const lines = episode[canvas.id];
  const [least, most] = extent([0, 0.1, ...lines.flat()]);
  const step = roundStep((most - least) / 5), low = Math.floor(least / step), high = Math.ceil(most / step);
  drawTimePlot(canvas, episode, time, (pen, x, top, bottom) => {
    const y = value => bottom + ((value / step - low) / (high - low)) * (top - bottom);
    for (let mark = low; mark <= high; mark++) {
      stroke(pen, [[x(0), y(mark * step)], [x(Infinity), y(mark * step)]], theme(mark ? "line" : "faint"));
      label(pen, +(mark * step).toFixed(2), [MARGIN.left - 8, y(mark * step)], theme("faint"), "right");
    }
    lines.forEach((line, index) => {
      if (line[0] === null) return;
      stroke(pen, line.map((value, frame) => [x(frame), y(value)]), episode.drones[index].colour, 1.3);
    });
  });
}

// The runs of equal values in a series, as [value, first frame, frame after the last].
function runs(series) {
  const starts = [...series.keys()].filter(frame => series[frame] !== series[frame - 1]);
  return starts.map((start, run) => [series[start], start, starts[run + 1] ?? series.length]);
}

function drawSkills(canvas, episode, time) {
  const row = episode.drones.length > 8 ? 16 : 24;
  canvas.style.height = episode.drones.length * row + MARGIN.top + MARGIN.bottom + "px";
  drawTimePlot(canvas, episode, time, (pen, x, top) => {
    episode.drones.forEach((drone, index) => {
      const y = top + index * row;
      label(pen, drone.id, [MARGIN.left - 8, y + (row - 7) / 2], theme("faint"), "right");
      for (const [skill, from, to] of runs(episode.skill[index])) {
        pen.fillStyle = skillColour(skill);
        pen.fillRect(x(from), y, x(to) - x(from), row - 7);
      }
      pen.fillStyle = theme("ink");
      for (const [shielded, from, to] of runs(episode.shielded[index])) {
        if (shielded) pen.fillRect(x(from), y + row - 6, x(to) - x(from), 3);
      }
    });
  });
}
