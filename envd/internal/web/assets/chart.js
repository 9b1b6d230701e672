// <time-chart> draws an observable against its band, and reads out values by mouse, touch or keyboard.
import { h, show, svg } from './dom.js';
import { MINUTE, amount, moment } from './format.js';
import { edge, extent, layers, timeTicks, valueTicks } from './plot.js';

const TOP = 10, BOTTOM = 24, RIGHT = 8, LETTER = 6.6, TICK_WIDTH = 72;

const nearest = (rows, t) => rows.reduce((best, row) => !best || Math.abs(row[0] - t) < Math.abs(best[0] - t) ? row : best, null);

class TimeChart extends HTMLElement {
  #chart;
  #scales;
  // The time under the cursor, which a refresh leaves where it is.
  #cursor = null;
  #picture = svg('svg', { 'aria-hidden': 'true' });
  #readout = h('div', { class: 'readout', 'aria-live': 'polite' });
  #resizes = new ResizeObserver(() => this.#draw());

  constructor() {
    super();
    const follow = event => this.#point(this.#scales?.time(event.clientX - this.getBoundingClientRect().left));
    this.addEventListener('pointermove', follow);
    this.addEventListener('pointerdown', follow);
    this.addEventListener('pointerleave', event => event.pointerType === 'mouse' && this.#point(null));
    this.addEventListener('blur', () => this.#point(null));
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
    this.setAttribute('aria-label', `Chart of ${this.#chart.name}. The arrow keys read its values.`);
    this.append(this.#picture, this.#readout);
    this.#resizes.observe(this);
  }

  disconnectedCallback() { this.#resizes.disconnect(); }

  #draw() {
    const chart = this.#chart, { from, to } = chart, width = this.clientWidth, floor = this.clientHeight - BOTTOM;
    if (!width) return;
    const ticks = valueTicks(extent(chart), chart.unit), low = ticks[0], high = ticks.at(-1);
    const left = 12 + LETTER * Math.max(...ticks.map(value => amount(value, chart.unit).length)), inner = width - left - RIGHT;
    const x = t => left + (t - from) / (to - from) * inner, y = value => floor - (value - low) / (high - low) * (floor - TOP);
    const within = t => t >= from && t <= to;
    this.#scales = { x, y, floor, time: pixel => from + (pixel - left) / inner * (to - from), reach: 8 * (to - from) / inner };
    show(this.#picture,
      ticks.map(value => [
        svg('line', { class: 'grid', x1: left, x2: left + inner, y1: y(value), y2: y(value) }),
        svg('text', { x: left - 8, y: y(value) + 4, 'text-anchor': 'end' }, amount(value, chart.unit)),
      ]),
      timeTicks(chart, inner / TICK_WIDTH).map(({ t, at, label }) => [
        within(t) && svg('line', { class: 'grid', x1: x(t), x2: x(t), y1: TOP, y2: floor }),
        within(at) && x(at) < width - 16 && svg('text', { x: x(at), y: floor + 17, 'text-anchor': 'middle' }, label),
      ]),
      // An inner svg clips what it holds.
      svg('svg', { x: left, width: inner + 3, height: floor + 3, viewBox: `${left} 0 ${inner + 3} ${floor + 3}` },
        chart.marks.map(([start, end]) =>
          svg('rect', { class: 'mark', x: x(start) - 1, width: Math.max(3, x(end) - x(start) + 2), y: TOP, height: floor - TOP })),
        layers(chart, x, y, [2, 1])),
      chart.points.length + chart.band.length === 0 &&
        svg('text', { x: left + inner / 2, y: floor / 2, 'text-anchor': 'middle' }, 'No samples in this span'),
      svg('g', { class: 'cursor' }));
    this.#point(this.#cursor);
  }

  #press(event) {
    const { from, to, step, points } = this.#chart, latest = points.at(-1)?.[0] ?? to, at = this.#cursor;
    const stride = Math.max(step, this.#scales.reach / 4) * (event.shiftKey ? 10 : 1);
    const target = { ArrowLeft: at ? at - stride : latest, ArrowRight: at ? at + stride : latest, Home: from, End: latest, Escape: null }[event.key];
    if (target === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#point(target);
  }

  #point(time) {
    const chart = this.#chart, cursor = this.#picture.querySelector('.cursor');
    if (!cursor) return;
    this.#cursor = time == null ? null : Math.max(chart.from, Math.min(time, chart.to));
    if (time == null) return [cursor, this.#readout].forEach(part => show(part));
    const { x, y, floor, reach } = this.#scales;
    const near = (rows, t, distance) => [nearest(rows, t)].find(row => row && Math.abs(row[0] - t) <= distance);
    const point = near(chart.points, this.#cursor, Math.max(reach, chart.interval)), t = point?.[0] ?? this.#cursor;
    const band = near(chart.band, t, chart.step), say = value => amount(value, chart.unit);
    show(cursor, svg('line', { x1: x(t), x2: x(t), y1: TOP, y2: floor }), point && svg('circle', { cx: x(t), cy: y(point[1]), r: 4 }));
    show(this.#readout,
      h('div', { class: 'soft' }, moment(t, chart.step < MINUTE)),
      h('div', {}, h('strong', {}, point ? say(point[1]) : 'No sample'),
        point && say(point[2]) !== say(point[3]) && ` (${say(point[2])} to ${say(point[3])})`),
      band && h('div', {}, `Expected ${say(band[1])}, usually ${say(edge(band, -2, chart))} to ${say(edge(band, 2, chart))}`));
    const width = this.#readout.offsetWidth, beside = x(t) > this.clientWidth / 2 ? x(t) - width - 12 : x(t) + 12;
    this.#readout.style.left = `${Math.max(0, Math.min(beside, this.clientWidth - width))}px`;
  }
}

customElements.define('time-chart', TimeChart);

// figure is a chart with its legend. Until it has been read, it keeps its room.
export function figure(chart) {
  const key = (kind, text) => h('span', {}, h('i', { class: kind }), text);
  return h('figure', {},
    chart?.points ? h('time-chart', { chart }) : h('div', { class: 'waiting soft' }, chart?.error ?? 'Reading history…'),
    h('figcaption', { class: 'soft' }, key('values', 'Measured'), key('expected', 'Expected'), key('band', '1 and 2 deviations'),
      chart?.marks?.length > 0 && key('mark', 'Incident')));
}
