/** @typedef {{name: string, points: number[][]}} Series Each point is x, y, and the ends of y's interval. */

/** @param {Element} parent @param {{title: string, across: string, up: string, series: Series[]}} chart */
function addChart(parent, {title, across, up, series}) {
  const colours = ['work', 'miss', 'good', 'doubt', 'faint', 'spare'];
  const box = add(parent, 'div'), legend = add(box, 'p', {class: 'hint'}, title);
  box.insertAdjacentHTML('beforeend', '<svg role="img"></svg>');
  const svg = /** @type {Element} */ (box.lastElementChild), all = series.flatMap(line => line.points);
  svg.setAttribute('aria-label', title);
  const heights = all.flatMap(point => point.slice(1)), format = (/** @type {number} */ value) => String(Number(value.toPrecision(3)));
  const place = addAxes(svg, {most: Math.max(...all.map(point => point[0]), 1e-9), format, label: across},
      {least: Math.min(...heights, 0), most: Math.max(...heights, 1e-9), format, label: up});
  for (const [index, {name, points}] of series.entries()) {
    const colour = colours[index % colours.length], paint = `var(--${colour})`;
    add(legend, 'i', {class: 'key', style: `background: ${paint}; margin-left: 10px`});
    legend.append(name);
    addLine(svg, points.map(([x, y]) => place(x, y)), colour);
    for (const [x, y, low, high] of points) {
      const [cx, cy] = place(x, y);
      add(svg, 'line', {x1: cx + index, x2: cx + index, y1: place(x, low)[1], y2: place(x, high)[1], stroke: paint});
      add(add(svg, 'circle', {cx, cy, r: 3, fill: paint}), 'title', {}, `${name}: ${format(y)} at ${format(x)}`);
    }
  }
}

const {title, notes, sections} = JSON.parse(byId('data').textContent ?? '');
const main = /** @type {Element} */ (document.querySelector('main'));
add(main, 'p', {id: 'verdict'}, document.title = title);
for (const note of notes) add(main, 'p', {}, note);
for (const {heading, hint, rows, charts} of sections) {
  const section = add(main, 'section');
  add(section, 'h2', {}, heading);
  add(section, 'p', {class: 'hint'}, hint);
  const table = add(add(section, 'div', {class: 'scroll'}), 'table'), grid = add(section, 'div', {class: 'pair'});
  for (const [index, cells] of rows.entries()) {
    const row = add(table, 'tr');
    for (const text of cells) add(row, index === 0 ? 'th' : 'td', {}, text);
  }
  for (const chart of charts) addChart(grid, chart);
}
