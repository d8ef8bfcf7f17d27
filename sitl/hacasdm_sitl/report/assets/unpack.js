// Reading back what packing.py wrote.

async function inflate(text) {
  const bytes = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const chunks = [];
  for (let reader = stream.getReader(), next; !(next = await reader.read()).done; ) chunks.push(next.value);
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

// Gives `cells` its `centres`: north, east and down of each in turn.
async function unpackCells(cells) {
  const { origin, size, shape: [, columns, layers], count } = cells, planes = await inflate(cells.steps);
  const centres = new Float32Array(3 * count);
  for (let cell = 0, number = 0; cell < count; cell++) {
    for (let at = cell, weight = 1; at < planes.length; at += count, weight *= 256) number += planes[at] * weight;
    const column = Math.floor(number / layers);
    centres[3 * cell] = origin[0] + size[0] * Math.floor(column / columns);
    centres[3 * cell + 1] = origin[1] + size[1] * (column % columns);
    centres[3 * cell + 2] = origin[2] + size[2] * (number % layers);
  }
  cells.centres = centres;
}

// Runs three.js, which then is the global THREE.
async function unpackThree() {
  const source = new TextDecoder().decode(await inflate(byId("three").textContent));
  document.head.append(element("script", { textContent: source }));
}
