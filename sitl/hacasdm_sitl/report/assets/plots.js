// Plots against time, with a cursor at the replay's moment.

const MARGIN = { left: 40, right: 10, top: 8, bottom: 22 };
const SKILL_COLOURS = ["#4c9f87", "#e2b23c", "#8c6fc4", "#d9728f", "#5b9bd5", "#8a9458"];
const skillColour = skill => (skill < 0 ? theme("line") : SKILL_COLOURS[skill % SKILL_COLOURS.length]);

// The time at a pointer event on a plot.
const timeAt = (event, episode) =>
  episode.startSeconds +
  (duration(episode) * (event.offsetX - MARGIN.left)) / (event.target.clientWidth - MARGIN.left - MARGIN.right);

// Draws the time axis, then `drawBody(pen, x of a frame, top, bottom)`, then a rule at each trouble, and the cursor.
function drawTimePlot(canvas, view, drawBody) {
  const { episode, time } = view, { pen, width, height } = surface(canvas);
  const span = duration(episode) || 1, bottom = height - MARGIN.bottom;
  const x = seconds => MARGIN.left + ((seconds - episode.startSeconds) / span) * (width - MARGIN.left - MARGIN.right);
  const step = roundStep((60 * span) / width);
  for (let mark = Math.ceil(episode.startSeconds / step); mark * step <= episode.endSeconds; mark++) {
    label(pen, +(mark * step).toFixed(2) + " s", [Math.min(x(mark * step), width - 16), height - 8], theme("faint"));
  }
  drawBody(pen, frame => x(timeOf(episode, frame)), MARGIN.top, bottom);
  pen.globalAlpha = 1;
  const rule = seconds => [[x(seconds), MARGIN.top], [x(seconds), bottom]];
  for (const event of episode.events) {
    const shown = event.kind in TROUBLE_COLOURS && concerns(view, event) && event.time >= episode.startSeconds;
    if (shown) stroke(pen, rule(event.time), theme(TROUBLE_COLOURS[event.kind]), 1, [3, 3]);
  }
  stroke(pen, rule(time), theme("ink"), 1.5);
}

function drawLines(canvas, view) {
  const lines = view.episode[canvas.id];
  const [least, most] = extent([0, 0.1, ...lines.flat()]);
  const step = roundStep((most - least) / 5), low = Math.floor(least / step), high = Math.ceil(most / step);
  drawTimePlot(canvas, view, (pen, x, top, bottom) => {
    const y = value => bottom + ((value / step - low) / (high - low)) * (top - bottom);
    for (let mark = low; mark <= high; mark++) {
      stroke(pen, [[x(0), y(mark * step)], [x(Infinity), y(mark * step)]], theme(mark ? "line" : "faint"));
      label(pen, +(mark * step).toFixed(2), [MARGIN.left - 8, y(mark * step)], theme("faint"), "right");
    }
    for (const index of pickedLast(view)) {
      const points = lines[index].flatMap((value, frame) => (value === null ? [] : [[x(frame), y(value)]]));
      pen.globalAlpha = opacity(view, index);
      stroke(pen, points, view.episode.drones[index].colour, index === view.picked ? 2.5 : 1.3);
    }
  });
}

// The runs of equal values in a series, as [value, first frame, frame after the last].
function runs(series) {
  const starts = [...series.keys()].filter(frame => series[frame] !== series[frame - 1]);
  return starts.map((start, run) => [series[start], start, starts[run + 1] ?? series.length]);
}

function drawSkills(canvas, view) {
  const { episode } = view, row = episode.drones.length > 8 ? 16 : 24;
  canvas.style.height = episode.drones.length * row + MARGIN.top + MARGIN.bottom + "px";
  drawTimePlot(canvas, view, (pen, x, top) => {
    episode.drones.forEach((drone, index) => {
      const y = top + index * row;
      pen.globalAlpha = opacity(view, index);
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
