const data = JSON.parse(byId('data').textContent ?? '');
const {analysis, report, sweep} = data;
const seen = data.findings ? 'recorded' : 'simulated';
const coreOverloads = analysis.overloads.filter((/** @type {{chain: ?string, gpu: boolean}} */ overload) => overload.chain === null && !overload.gpu);

/** A plan's tests are only sufficient; the textbook model's are exact. @param {string} verdict */
const formatVerdict = verdict => verdict === 'unschedulable' && !analysis.ideal ? 'not admitted' : verdict;

function showVerdict() {
  document.title = `${data.title}: ${formatVerdict(analysis.verdict)}`;
  byId('title').textContent = data.title;
  byId('verdict').textContent = data.headline;
  byId('verdict').className = analysis.verdict;
  byId('room').textContent = data.room || data.causes;
  for (const {message} of analysis.overloads) add(byId('overloads'), 'li', {}, message);
  byId('remedies').hidden = analysis.remedies.length === 0;
  for (const {description} of analysis.remedies) add(byId('remedies').children[1], 'li', {}, description);
}

function showCores() {
  for (const {core, utilization, reserved} of analysis.cores) {
    const row = add(byId('cores'), 'div', {class: 'core'});
    const fails = coreOverloads.some((/** @type {{core: ?number}} */ overload) => (overload.core ?? core) === core);
    add(row, 'span', {}, `core ${core}`);
    addBar(row, [['spare', reserved], [fails ? 'miss' : 'work', utilization]]);
    add(row, 'span', {}, `${formatShare(utilization)} / ${formatShare(reserved)}`);
  }
}

/** @param {{core: ?number, cores: number, points: number[]}} curve */
function showDemand({core, cores, points}) {
  const svg = byId('demand'), end = points[points.length - 2];
  const most = Math.max(end * cores, points[points.length - 1]);
  const place = addAxes(svg, {most: end, format: formatTime, label: 'interval'}, {most, format: formatTime, label: 'CPU time'});
  const steps = [place(0, 0)];
  for (let i = 0; i < points.length; i += 2) steps.push(place(points[i], points[i - 1] ?? 0), place(points[i], points[i + 1]));
  addLine(svg, [place(0, 0), place(end, end * cores)], 'spare');
  addLine(svg, steps, 'work');
  for (const overload of coreOverloads) {
    if ((overload.core ?? core) !== (core ?? overload.core) || overload.interval_ns > end || !overload.interval_ns) continue;
    const [x, y] = place(overload.interval_ns, Math.min(overload.demand_ns, most));
    add(svg, 'circle', {cx: x, cy: y, r: 4, fill: 'var(--miss)'});
    add(svg, 'text', {x: x + (x > 300 ? -8 : 8), y: y - 4, 'text-anchor': x > 300 ? 'end' : 'start'},
        analysis.ideal ? 'overloaded' : 'overloaded, with overheads');
  }
}

function showTasks() {
  const table = byId('tasks'), head = add(table, 'tr');
  const columns = ['task', 'lane', 'core', 'period', 'deadline', 'wcet', 'max wcet', 'response bound', 'slack'];
  for (const name of [...columns, ...(report ? [`longest ${seen}`, 'missed'] : []), 'bound within deadline']) add(head, 'th', {}, name);
  for (const [index, task] of analysis.tasks.entries()) {
    const ran = report?.tasks[index], late = task.slack_ns < 0 || ran?.missed > 0;
    const row = add(table, 'tr', {class: late ? 'late' : '', title: task.depends_on.join('; ')});
    const times = [task.period_ns, task.deadline_ns, task.wcet_ns, task.max_wcet_ns, task.response_ns, task.slack_ns];
    const cells = [task.name, task.lane, task.core ?? 'any', ...times.map(timeOrDash)];
    for (const text of [...cells, ...(ran ? [formatTime(ran.response_ns.max), ran.missed] : [])]) add(row, 'td', {}, String(text));
    addBar(add(row, 'td'), [[task.slack_ns < 0 ? 'miss' : 'work', (task.response_ns ?? 0) / task.deadline_ns]]);
  }
}

/** @param {?number} [ns] */
const timeOrDash = ns => ns === null || ns === undefined ? '–' : formatTime(ns);

/** Hides the table's section if there are no rows. @param {string} id @param {string[]} columns @param {any[][]} rows */
function showTable(id, columns, rows) {
  const table = byId(id), head = add(table, 'tr');
  for (const name of columns) add(head, 'th', {}, name);
  for (const cells of rows) {
    const row = add(table, 'tr', {class: cells.includes(formatVerdict('unschedulable')) ? 'late' : ''});
    for (const text of cells.slice(0, columns.length)) add(row, 'td', {}, String(text));
  }
  /** @type {HTMLElement} */ (table.closest('section')).hidden = rows.length === 0;
}

function showServersAndChains() {
  /** @type {{servers: Record<string, any>[], chains: Record<string, any>[]}} */
  const {servers, chains} = analysis;
  showTable('servers', ['server', 'core', 'period', 'budget', 'load', 'expected mean', 'expected p99', ...(report ? [`${seen} mean`, `${seen} p99`] : [])],
      servers.map(({name, core, period_ns, budget_ns, forecast}, i) => [
        name, core ?? 'any', formatTime(period_ns), formatTime(budget_ns), forecast ? formatShare(forecast.load) : '–',
        ...[forecast?.mean_response_ns, forecast?.p99_response_ns, report?.servers[i].response_ns.mean,
            report?.servers[i].response_ns.p99].map(timeOrDash)]));
  for (const note of servers.flatMap(server => server.notes)) add(byId('server-notes'), 'li', {}, note);
  showTable('chains', ['chain', 'tasks', 'verdict', 'deadline', 'reaction time', 'data age', ...(report?.chains.length ? ['simulated reaction', 'simulated age'] : [])],
      chains.map((chain, i) => [
        chain.name, chain.tasks.join(' → '), chain.deadline_ns === null ? '–' : formatVerdict(chain.verdict),
        ...[chain.deadline_ns, chain.reaction_ns, chain.age_ns, report?.chains[i]?.reaction_ns.max,
            report?.chains[i]?.age_ns.max].map(timeOrDash)]));
}

function showGpu() {
  /** @type {Record<string, any>[]} */
  const tasks = analysis.tasks;
  showTable('gpu', ['task', 'budget', 'requests', 'longest request', 'waits up to', ...(report ? [`longest wait ${seen}`] : [])],
      tasks.flatMap(({name, gpu}, i) => gpu ? [[name, formatTime(gpu.budget_ns), gpu.requests,
        ...[gpu.longest_request_ns, gpu.wait_ns, report?.tasks[i].gpu?.longest_wait_ns].map(timeOrDash)]] : []));
}

function showLocks() {
  /** @type {{name: string, holders: Record<string, any>[]}[]} */
  const locks = analysis.locks;
  showTable('locks', ['lock', 'holder', 'section', 'can block', 'for', 'waits for other cores'],
      locks.flatMap(lock => lock.holders.map(({name, section_ns, blocks, blocks_more, blocking_ns, spin_ns}) => [
        lock.name, name, formatTime(section_ns), [...blocks, ...(blocks_more ? [`${blocks_more} more`] : [])].join(', ') || '–',
        timeOrDash(blocks.length > 0 ? blocking_ns : null), timeOrDash(spin_ns || null)])));
  for (const cycle of analysis.lock_cycles) add(byId('lock-cycles'), 'li', {}, cycle);
}

/** @param {string} id @param {string} field @param {Axis} up @param {string} colour */
function showCurve(id, field, up, colour) {
  /** @type {Record<string, any>[]} */
  const points = sweep.points;
  const svg = byId(id);
  const place = addAxes(svg, {most: points[points.length - 1].utilization, format: formatShare, label: 'utilization'}, up);
  const [x, bottom] = place(sweep.knee_utilization, 0);
  add(svg, 'line', {x1: x, x2: x, y1: 22, y2: bottom, stroke: 'var(--faint)', 'stroke-dasharray': '4 3'});
  add(svg, 'text', {x: x - 4, y: 42, 'text-anchor': 'end'}, 'the curve turns');
  const shown = points.filter(point => point[field] <= up.most), next = points.find(point => point[field] > up.most);
  const line = points.slice(0, next ? points.indexOf(next) : undefined).map(point => [point.utilization, point[field]]);
  if (next && line.length > 0) {
    // It leaves through the top.
    const [x0, y0] = line[line.length - 1];
    line.push([x0 + (next.utilization - x0) * (up.most - y0) / (next[field] - y0), up.most]);
  }
  addLine(svg, line.map(([across, value]) => place(across, value)), colour);
  for (const point of shown) {
    const [cx, cy] = place(point.utilization, point[field]);
    const fill = `var(--${point.verdict === 'schedulable' ? colour : 'paper'})`;
    add(add(svg, 'circle', {cx, cy, r: 3.5, fill, stroke: `var(--${colour})`}), 'title', {},
        `${formatShare(point.utilization)}: ${up.format(point[field])}, ${formatVerdict(point.verdict)}`);
  }
}

showVerdict();
showCores();
const chooser = /** @type {HTMLSelectElement} */ (byId('demand-core'));
for (const {core} of data.demand) add(chooser, 'option', {}, core === null ? 'all cores' : `core ${core}`);
chooser.hidden = data.demand.length < 2;
chooser.selectedIndex = Math.max(data.demand.findIndex((/** @type {{core: ?number}} */ curve) => curve.core === analysis.overloads[0]?.core), 0);
chooser.onchange = () => showDemand(data.demand[chooser.selectedIndex]);
showDemand(data.demand[chooser.selectedIndex]);
showTasks();
showServersAndChains();
showGpu();
showLocks();
/** @type {{name: string, period_ns: number}[]} */
const allTasks = [...analysis.tasks, ...analysis.servers];
const periods = allTasks.map(task => task.period_ns).sort((a, b) => a - b);
showTimeline(allTasks.map(task => task.name), data.timeline, 5 * periods[periods.length >> 1], seen === 'recorded');
byId('timeline-title').textContent = `Timeline, ${seen}`;
for (const finding of data.findings ?? []) add(byId('findings'), 'li', {}, finding);
byId('load-curve').hidden = !sweep;
if (sweep) {
  // Past the turn the queues grow without end, and would flatten the rest of the curve.
  const knee = sweep.points.find((/** @type {{utilization: number}} */ point) => point.utilization === sweep.knee_utilization);
  showCurve('response-curve', 'mean_response_ns', {most: 3 * knee.mean_response_ns + 1, format: formatTime, label: 'mean response'}, 'work');
  showCurve('miss-curve', 'late_share', {most: 1, format: formatShare, label: 'missed'}, 'miss');
}
