// <time-chart> draws an observable against its band, and reads out values by mouse, touch or keyboard.
// All charts share one cursor. A click or Enter goes to its time, and a drag chooses a span.
import { h, show, svg } from './dom.js';
import { MINUTE, amount, clock, moment, visible } from './format.js';
import { travel } from './parts.js';
import { edge, extent, layers, lines, timeTicks, valueTicks } from './plot.js';

const TOP = 10, BOTTOM = 24, RIGHT = 8, LETTER = 6.6, TICK_WIDTH = 72, ALIGNED_LETTERS = 9, LEAST_DRAG = 10;

const nearest = (rows, t) => rows.reduce((best, row) => !best || Math.abs(row[0] - t) < Math.abs(best[0] - t) ? row : best, null);

// share moves the cursor of every chart to a time, or with null takes it away. leader is the one being read.
const share = (leader, time) => document.querySelectorAll('time-chart').forEach(chart => chart.point(time, chart === leader));

class TimeChart extends HTMLElement {
  #chart;
  #scales;
  // The time under the cursor, which a refresh leaves where it is.
  #cursor = null;
  #leads = false;
  // The pixel at which a drag began.
  #anchor = null;
  #picture = svg('svg', { 'aria-hidden': 'true' });
  #readout = h('div', { class: 'readout' });
  #resizes = new ResizeObserver(() => this.#draw());

  constructor() {
    super();
    const pixel = event => event.clientX - this.getBoundingClientRect().left;
    const follow = event => share(this, this.#scales?.time(pixel(event)));
    const leave = () => {
      this.#anchor = null;
      if (this.#leads) share(this, null);
    };
    this.addEventListener('pointermove', follow);
    this.addEventListener('pointerdown', event => {
      if (event.button !== 0) return;
      this.#anchor = pixel(event);
      this.setPointerCapture(event.pointerId);
      follow(event);
    });
    this.addEventListener('pointerup', event => this.#release(pixel(event), event.pointerType));
    this.addEventListener('pointerleave', event => event.pointerType === 'mouse' && leave());
    this.addEventListener('pointercancel', leave);
    this.addEventListener('blur', leave);
    this.addEventListener('keydown', event => this.#press(event));
  }

  get chart() { return this.#chart; }
  set chart(chart) {
    this.#chart = chart;
    this.#draw();
  }

  connectedCallback() {
    this.tabIndex = 0;
    this.setAttribute('role', 'application');
    this.setAttribute('aria-label', `Chart of ${this.#chart.name}. The arrow keys read its values, and Enter goes to that time.`);
    this.append(this.#picture, this.#readout);
    this.#resizes.observe(this);
  }

  disconnectedCallback() { this.#resizes.disconnect(); }

  #draw() {
    const chart = this.#chart, { from, to } = chart, width = this.clientWidth, floor = this.clientHeight - BOTTOM;
    if (!width) return;
    const ticks = valueTicks(extent(chart), chart.unit, floor < 150 ? 3 : 5), low = ticks[0], high = ticks.at(-1);
    const left = 12 + LETTER * (chart.aligned ? ALIGNED_LETTERS : Math.max(...ticks.map(value => amount(value, chart.unit).length))), inner = width - left - RIGHT;
    const x = t => left + (t - from) / (to - from) * inner, y = value => floor - (value - low) / (high - low) * (floor - TOP);
    const within = t => t >= from && t <= to;
    const upright = (kind, t) => svg('line', { class: kind, x1: x(t), x2: x(t), y1: TOP, y2: floor });
    this.#scales = { upright, x, y, floor, time: pixel => from + Math.max(0, Math.min((pixel - left) / inner, 1)) * (to - from), reach: 8 * (to - from) / inner };
    show(this.#picture,
      ticks.map(value => [
        svg('line', { class: 'grid', x1: left, x2: left + inner, y1: y(value), y2: y(value) }),
        svg('text', { x: left - 8, y: y(value) + 4, 'text-anchor': 'end' }, amount(value, chart.unit)),
      ]),
      timeTicks(chart, inner / TICK_WIDTH).map(({ t, at, label }) => [
        within(t) && upright('grid', t),
        within(at) && x(at) < width - 16 && svg('text', { x: x(at), y: floor + 17, 'text-anchor': 'middle' }, label),
      ]),
      // An inner svg clips what it holds.
      svg('svg', { x: left, width: inner + 3, height: floor + 3, viewBox: `${left} 0 ${inner + 3} ${floor + 3}` },
        svg('g', { class: 'marks' }, chart.marks.filter(([start, end]) => start <= to && end >= from).map(([start, end]) =>
          svg('rect', { class: 'mark', x: x(start) - 1, width: Math.max(3, x(end) - x(start) + 2), y: TOP, height: floor - TOP }))),
        layers(chart, x, y, [2, 1])),
      chart.limit != null && svg('line', { class: 'limit', x1: left, x2: left + inner, y1: y(chart.limit), y2: y(chart.limit) }),
      chart.at > from && chart.at < to && upright('at', chart.at),
      chart.pins?.filter(pin => within(pin.time)).map(pin => [upright('pin', pin.time), svg('circle', { class: 'pin', cx: x(pin.time), cy: TOP, r: 3.5 })]),
      chart.points.length + chart.band.length === 0 &&
        svg('text', { x: left + inner / 2, y: floor / 2, 'text-anchor': 'middle' }, 'No samples in this span'),
      svg('g', { class: 'cursor' }));
    this.point(this.#cursor, this.#leads);
  }

  // A tap only reads, since a finger has no other way to.
  #release(pixel, pointer) {
    const anchor = this.#anchor, { time } = this.#scales;
    this.#anchor = null;
    if (anchor === null) return;
    const [from, at] = [time(Math.min(anchor, pixel)), time(Math.max(anchor, pixel))];
    if (Math.abs(pixel - anchor) >= LEAST_DRAG && at - from >= 1000) travel({ at, from });
    else if (pointer === 'mouse') this.#go();
    this.point(this.#cursor, true);
  }

  #go() {
    const point = this.#sample(this.#cursor);
    if (point) travel({ at: point[0] });
  }

  #press(event) {
    if (event.key === 'Enter' && this.#cursor !== null) return this.#go();
    const { points, band } = this.#chart, stride = event.shiftKey ? 10 : 1;
    // Beyond the last sample, the keys walk along the band.
    const rows = [...points, ...band.filter(row => !(row[0] <= points.at(-1)?.[0] + this.#chart.step / 2))];
    const latest = points.length ? points.length - 1 : 0, at = this.#cursor === null ? null : rows.indexOf(nearest(rows, this.#cursor));
    const target = { ArrowLeft: at === null ? latest : at - stride, ArrowRight: at === null ? latest : at + stride, Home: 0, End: latest, Escape: null }[event.key];
    if (target === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    share(this, target === null ? null : rows[Math.max(0, Math.min(target, rows.length - 1))]?.[0]);
  }

  // sample is the nearest point to a time, if a line is drawn there or the point is within reach.
  #sample(time) {
    const point = nearest(this.#chart.points, time);
    const drawn = lines(this.#chart).some(run => run[0][0] <= time && time <= run.at(-1)[0]);
    return point && (drawn || Math.abs(point[0] - time) <= this.#scales.reach) ? point : null;
  }

  // point puts the cursor at a time. Only the chart that leads says all it knows, and says it aloud.
  point(time, leads) {
    const chart = this.#chart, cursor = this.#picture.querySelector('.cursor'), { step, interval } = chart;
    [this.#cursor, this.#leads] = [time != null && time >= chart.from - step && time <= chart.to + step ? time : null, leads];
    if (!cursor) return;
    if (this.#cursor === null) return [cursor, this.#readout].forEach(part => show(part));
    const { x, y, floor, reach, upright } = this.#scales, say = value => amount(value, chart.unit);
    const point = this.#sample(time), t = point?.[0] ?? time, start = Math.floor(t / step) * step, mean = point && step > 1.5 * interval;
    const band = [nearest(chart.band, t)].find(row => row && Math.abs(row[0] - t) <= Math.max(step, interval));
    show(cursor, upright('here', t), point && svg('circle', { cx: x(t), cy: y(point[1]), r: 4 }),
      this.#anchor !== null && svg('rect', { class: 'chosen', x: Math.min(this.#anchor, x(time)), width: Math.abs(x(time) - this.#anchor), y: TOP, height: floor - TOP }));
    this.#readout.setAttribute('aria-live', leads ? 'polite' : 'off');
    show(this.#readout,
      leads && h('div', { class: 'soft' }, mean ? `${moment(start, step < 5 * MINUTE)} to ${clock(start + step, step < 5 * MINUTE)}` : moment(t, interval < MINUTE || !!point)),
      h('div', {}, mean && 'Mean ', h('strong', {}, point ? say(point[1]) : 'No sample'),
        leads && point && say(point[2]) !== say(point[3]) && ` (${say(point[2])} to ${say(point[3])})`),
      leads && band && h('div', {}, `Expected ${say(band[1])}, usually ${say(edge(band, -2, chart))} to ${say(edge(band, 2, chart))}`),
      leads && chart.pins?.filter(pin => Math.abs(pin.time - time) <= reach).slice(0, 1).map(pin => h('div', {}, visible(pin.text))));
    const width = this.#readout.offsetWidth, beside = x(t) > this.clientWidth / 2 ? x(t) - width - 12 : x(t) + 12;
    this.#readout.style.left = `${Math.max(0, Math.min(beside, this.clientWidth - width))}px`;
  }
}

customElements.define('time-chart', TimeChart);

// chartOf draws a chart with its marks, which are spans of trouble, and pins, which are the agent's repairs.
// Until it has been read, it keeps its room.
export const chartOf = chart => chart ? h('time-chart', { chart }) : h('div', { class: 'waiting soft' }, 'Reading history…');

export function legend({ marks, pins, marked }) {
  const key = (kind, text) => h('span', {}, h('i', { class: kind }), text);
  return h('figcaption', { class: 'soft' }, key('values', 'Measured'), key('expected', 'Expected'), key('band', '1 and 2 deviations'),
    marks.length > 0 && key('mark', marked || 'Incident'), pins?.length > 0 && key('pin', 'Repair by envagent'));
}
