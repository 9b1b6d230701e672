// The geometry of a chart. A point is [time, mean, least, most]; a band's row is [time, expected, below, above].
import { svg } from './dom.js';
import { DAY, HOUR, MINUTE, clock, date, dayName, fromWall, toWall } from './format.js';

// edge is the value so many deviations from a band's row, within what the observable can be.
export function edge([, expected, below, above], deviations, { unit, points }) {
  const value = expected + deviations * (deviations < 0 ? below : above);
  const floor = expected >= 0 && !(points[0]?.[2] < 0) ? 0 : -Infinity;
  return Math.max(floor, Math.min(value, unit === 'percent' && expected <= 100 ? 100 : Infinity));
}

// extent is the range of values to show. It starts at zero unless that would flatten the line.
export function extent(chart) {
  const values = [
    ...chart.points.flatMap(point => [point[2], point[3]]),
    ...chart.band.flatMap(row => [edge(row, -2, chart), edge(row, 2, chart)]),
    ...chart.limit == null ? [] : [chart.limit],
  ];
  if (values.length === 0) return [0, 1];
  let low = Math.min(...values), high = Math.max(...values);
  if (low >= 0 && low < high / 2) low = 0;
  if (high - low <= Math.abs(high) * 1e-3) {
    const room = Math.abs(high) / 10 || 1;
    [low, high] = [low === 0 ? 0 : low - room, high + room];
  }
  return [low, high];
}

// valueTicks gives round values that enclose the extent; for bytes, round in powers of 1024.
export function valueTicks([low, high], unit, most) {
  const scale = unit?.startsWith('bytes') ? 1024 ** Math.max(0, Math.floor(Math.log2(Math.abs(high) || 1) / 10)) : 1;
  const rough = Math.max((high - low) / most, Math.abs(high) / 100) / scale, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power * scale;
  const first = Math.floor(low / step), last = Math.ceil(high / step);
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}

// timeTicks gives at most so many round times, each with its label and the time under which that stands.
export function timeTicks({ from, to }, most) {
  const steps = [5e3, 15e3, 30e3, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
  const step = to - from < 3 * DAY && steps.find(step => (to - from) / step <= most) || DAY;
  const ticks = [];
  for (let wall = Math.floor(toWall(from) / step) * step; wall <= toWall(to); wall += step) {
    const t = fromWall(wall);
    if (toWall(t) !== wall && step < DAY) continue; // Daylight saving skipped it.
    if (step === DAY) ticks.push({ t, at: t + DAY / 2, label: most >= 8 ? date(t) : dayName(t) });
    else ticks.push({ t, at: t, label: wall % DAY === 0 ? dayName(t) : clock(t, step < MINUTE) });
  }
  return ticks;
}

// runs splits points at gaps. Evenly spaced ones stay joined, since imported history may be coarser than sampling.
function runs(rows, widest) {
  const gap = i => rows[i]?.[0] - rows[i - 1]?.[0];
  const even = (i, j) => gap(i) <= HOUR && Math.abs(gap(i) - gap(j)) < gap(i) / 5;
  const all = [];
  rows.forEach((row, i) => {
    if (!(gap(i) <= widest || even(i, i - 1) || even(i, i + 1))) all.push([]);
    all.at(-1).push(row);
  });
  return all;
}

// lines are the runs of a chart's points that are drawn joined.
export const lines = chart => runs(chart.points, 2.5 * Math.max(chart.step, chart.interval));

// layers draws the bands and the values, given the scales x and y.
export function layers(chart, x, y, deviations) {
  const trace = (rows, value) => rows.map(row => `${x(row[0]).toFixed(1)} ${y(value(row)).toFixed(1)}`).join('L');
  const line = (all, value) => all.map(run => `M${trace(run, value)}h0`).join('');
  const area = (all, low, high) => all.map(run => `M${trace(run, high)}L${trace([...run].reverse(), low)}Z`).join('');
  const band = runs(chart.band, 2.5 * Math.max(chart.step, chart.interval)), points = lines(chart);
  return [
    deviations.map(n => svg('path', { class: 'band', d: area(band, row => edge(row, -n, chart), row => edge(row, n, chart)) })),
    deviations.length > 1 && svg('path', { class: 'expected', d: line(band, row => row[1]) }),
    svg('path', { class: 'range', d: area(points, row => row[2], row => row[3]) }),
    svg('path', { class: 'values', d: line(points, row => row[1]) }),
    // A lone sample, and the last, get a dot.
    svg('path', { class: 'dots', d: line(points.filter(run => run.length === 1 || run === points.at(-1)).map(run => run.slice(-1)), row => row[1]) }),
  ];
}

// sparkline is a chart without axes, which stretches to its box.
export function sparkline(chart) {
  const [width, height] = [200, 40], [low, high] = chart ? extent(chart) : [];
  const x = t => (t - chart.from) / (chart.to - chart.from) * (width - 4);
  const y = value => height - 2 - (value - low) / (high - low) * (height - 4);
  return svg('svg', { class: 'spark', viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    chart && layers(chart, x, y, [2]));
}
