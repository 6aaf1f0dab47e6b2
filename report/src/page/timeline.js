/**
 * Draws only the rows in view, so that it is as quick for thousands of tasks as for three.
 * @param {string[]} names
 * @param {{duration_ns: number, origin_ns: number, slices: number[], jobs: number[]}} recorded
 * @param {number} firstSpan
 * @param {boolean} opensAtWorst Otherwise it opens at the first miss.
 */
function showTimeline(names, recorded, firstSpan, opensAtWorst) {
  const ROW = names.length > 20 ? 18 : 30, AXIS = 22, LABELS = 140;
  const canvas = /** @type {HTMLCanvasElement} */ (byId('timeline')), scroller = byId('rows');
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  /** @typedef {{row: number, release: number, deadline: number, end: number}} Job */
  const rows = names.map(() => ({slices: /** @type {number[][]} */ ([]), jobs: /** @type {Job[]} */ ([])}));
  const {slices, jobs, duration_ns: total, origin_ns: origin} = recorded;
  for (let i = 0; i < slices.length; i += 3) rows[slices[i]].slices.push([slices[i + 1], slices[i + 2]]);
  for (let i = 0; i < jobs.length; i += 4) {
    const end = jobs[i + 3] < 0 ? Infinity : jobs[i + 3];
    rows[jobs[i]].jobs.push({row: jobs[i], release: jobs[i + 1], deadline: jobs[i + 2], end});
  }
  const misses = rows.flatMap(row => row.jobs.filter(job => job.end > job.deadline)).sort((a, b) => a.deadline - b.deadline);
  let from = 0, span = Math.min(firstSpan, total), shownMiss = -1;

  const plotWidth = () => canvas.clientWidth - LABELS;
  /** @param {number} time */
  const xOf = time => LABELS + Math.max(-10, Math.min((time - from) / span * plotWidth(), plotWidth() + 10));
  /** @param {number} x */
  const timeAt = x => from + (x - LABELS) / plotWidth() * span;
  /** @param {string} name */
  const colour = name => getComputedStyle(canvas).getPropertyValue(`--${name}`);

  /** @param {number} x @param {number} base @param {number} tip */
  function triangle(x, base, tip) {
    pen.beginPath();
    pen.moveTo(x - 3, base);
    pen.lineTo(x + 3, base);
    pen.lineTo(x, tip);
    pen.closePath();
  }

  /** @param {number} index @param {number} top */
  function drawRow(index, top) {
    /** @param {number} start @param {number} end @param {number} inset */
    const band = (start, end, inset) => pen.fillRect(xOf(start), top + inset, Math.max(xOf(end) - xOf(start), 0.6), ROW - 2 * inset);
    const visible = rows[index].jobs.filter(job => Math.max(job.deadline, job.end) >= from && job.release <= from + span);
    pen.fillStyle = colour('work');
    for (const [start, end] of rows[index].slices) if (end >= from && start <= from + span) band(start, end, ROW / 4);
    pen.fillStyle = colour('miss');
    for (const job of visible) {
      if (job.end <= job.deadline) continue;
      band(job.deadline, job.end, ROW * 0.42);
      pen.fillRect(xOf(job.deadline) - 1, top + 1, 2, ROW - 2);
    }
    pen.fillStyle = pen.strokeStyle = colour('ink');
    for (const job of visible.length * 8 < plotWidth() ? visible : []) {
      triangle(xOf(job.release), top + ROW - 1, top + ROW - 6);
      pen.fill();
      triangle(xOf(job.deadline), top + 1.5, top + 6);
      pen.stroke();
    }
    pen.fillStyle = colour('line');
    pen.fillRect(0, top + ROW - 1, canvas.clientWidth, 1);
    pen.clearRect(0, top, LABELS - 4, ROW - 1);
    pen.fillStyle = colour('ink');
    pen.fillText(names[index].length > 20 ? `${names[index].slice(0, 19)}…` : names[index], 6, top + ROW / 2, LABELS - 12);
  }

  function draw() {
    span = Math.max(Math.min(span, total), Math.min(100, total));
    from = Math.max(0, Math.min(from, total - span / 2));
    const full = AXIS + ROW * names.length, height = Math.min(full, 440);
    byId('rows-space').style.height = `${full}px`;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '12px system-ui, sans-serif';
    pen.textBaseline = 'middle';
    const first = Math.floor(scroller.scrollTop / ROW);
    for (let i = first; i < Math.min(names.length, first + height / ROW + 1); ++i) drawRow(i, AXIS + i * ROW - scroller.scrollTop);
    pen.clearRect(0, 0, canvas.clientWidth, AXIS);
    pen.fillStyle = colour('faint');
    for (const time of ticks(origin + from, origin + from + span, Math.max(plotWidth() / 110, 1))) {
      pen.fillRect(xOf(time - origin), AXIS - 8, 1, 8);
      pen.fillText(formatTime(time, 9), xOf(time - origin) + 3, AXIS / 2);
    }
    byId('span').textContent = `Showing ${formatTime(span)} of ${formatTime(total)}; ${misses.length} missed in all.`;
  }

  /** @param {number} factor @param {number} [about] */
  function zoom(factor, about = from + span / 2) {
    from = about - (about - from) * factor;
    span *= factor;
    draw();
  }

  /** @param {Job} job */
  function describe(job) {
    const end = job.end === Infinity ? 'never ended' : `ended ${formatTime(job.end - job.release)} later`;
    byId('job').textContent = `${names[job.row]}: released at ${formatTime(origin + job.release, 9)}, ${end}; ` +
        `deadline ${formatTime(job.deadline - job.release)}${job.end > job.deadline ? ', missed' : ''}.`;
  }

  function showNextMiss() {
    const job = misses[shownMiss = (shownMiss + 1) % misses.length];
    span = Math.min(4 * (job.deadline - job.release), total);
    from = job.deadline - span / 2;
    scroller.scrollTop = job.row * ROW - 100;
    describe(job);
    draw();
  }

  canvas.addEventListener('wheel', event => {
    if (!event.ctrlKey && scroller.scrollHeight > scroller.clientHeight) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
  }, {passive: false});
  canvas.addEventListener('pointermove', event => {
    if (event.buttons === 1) {
      from -= event.movementX / plotWidth() * span;
      draw();
    }
    const row = rows[Math.floor((event.offsetY - AXIS + scroller.scrollTop) / ROW)];
    const job = row?.jobs.filter(candidate => candidate.release <= timeAt(event.offsetX)).pop();
    if (job) describe(job);
  });
  canvas.addEventListener('keydown', ({key}) => {
    from += key === 'ArrowRight' ? span / 8 : key === 'ArrowLeft' ? -span / 8 : 0;
    zoom(key === '+' || key === '=' ? 0.5 : key === '-' ? 2 : 1);
  });
  byId('zoom-in').onclick = () => zoom(0.5);
  byId('zoom-out').onclick = () => zoom(2);
  byId('zoom-all').onclick = () => zoom(total / span, from = 0);
  byId('next-miss').onclick = showNextMiss;
  byId('next-miss').toggleAttribute('disabled', misses.length === 0);
  scroller.addEventListener('scroll', draw);
  addEventListener('resize', draw);
  draw();
  const lateness = misses.map(job => Math.min(job.end, total) - job.deadline);
  if (opensAtWorst) shownMiss = lateness.indexOf(lateness.reduce((a, b) => Math.max(a, b), -Infinity)) - 1;
  if (misses.length > 0) showNextMiss();
}
