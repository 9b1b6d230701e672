// The host by service: a table of all, and a view of each.
import { link } from './address.js';
import { api } from './api.js';
import { h } from './dom.js';
import { amount, plural, visible } from './format.js';
import { back, badge, folded, glanceSpan, section, standing, table, tile, whenLine } from './parts.js';
import { processList } from './past.js';

const COLUMNS = [['cpu', 'CPU'], ['mem', 'Memory'], ['io', 'Disk I/O'], ['tasks', 'Tasks'], ['restarts', 'Starts']];
const TONES = ['critical', 'odd'], MOST_ROWS = 12;

// services groups observables by label. A service stands as the gravest of them does, harmless directions aside.
function services(now) {
  const byLabel = Map.groupBy(now.observables.filter(o => o.kind === 'service'), o => o.label);
  return [...byLabel].map(([label, observables]) => {
    const of = what => observables.find(o => o.name === `svc_${what}_${label}`);
    const harmless = o => o.classes.some(c => ['high', 'low'].some(way => o.harmless?.[way] && c.name === `${o.name}_${way}_anomalous`));
    const worst = TONES.flatMap(tone => observables.filter(o => standing(o).tone === tone && (tone === 'critical' || !harmless(o))))[0];
    const calm = of('up')?.value === 0 ? { tone: 'none', text: 'Not running' } : { tone: 'calm', text: 'Running' };
    return { label, observables, of, worst, state: worst ? { ...standing(worst), text: `${standing(worst).text}: ${worst.name}` } : calm };
  }).sort((a, b) => !!b.worst - !!a.worst || (a.label < b.label ? -1 : 1));
}

const rows = list => table(['Service', ...COLUMNS.map(([, title]) => title), 'State'], list.map(s => [
  s.label, h('a', { href: link(`service/${s.label}`) }, s.label),
  ...COLUMNS.map(([what]) => s.of(what) && amount(s.of(what).value, s.of(what).unit)), badge(s.state),
]));

export function serviceList(now) {
  const all = services(now), shown = Math.max(MOST_ROWS, all.filter(s => s.worst).length);
  return all.length > 0 && section('services', 'Services', null, folded(all, shown, rows, count => plural(count, 'other service')));
}

// departures is the evidence of which services had left their own normal.
export const departures = list => h('div', { class: 'panel', 'data-key': 'services' }, h('h3', {}, 'Services furthest from their own normal'),
  h('table', { class: 'bars' }, h('tbody', {}, list.map(s => h('tr', {},
    h('th', { scope: 'row' }, h('a', { href: link(`observable/${s.observable}`) }, h('code', {}, visible(s.name)))),
    h('td', {}, `${amount(s.value, s.unit)}, expected ${amount(s.expected, s.unit)}`))))));

export const serviceView = label => ({
  title: label,

  read: async ({ now, address }) => ({ charts: await api.glance(services(now).find(s => s.label === label)?.observables ?? [], glanceSpan(now, address)) }),

  render(state) {
    const { now, stored, address, data: { charts } } = state, service = services(now).find(s => s.label === label);
    if (!service) return [back(), h('h1', {}, 'There is no such service at this time')];
    return [
      back(),
      h('div', { class: 'title' }, h('h1', {}, label), badge(service.state)),
      whenLine(state),
      h('div', { class: 'tiles' }, service.observables.toSorted((a, b) => a.name < b.name ? -1 : 1).map(o => tile(o, charts?.[o.name]))),
      processList(stored, address.choices, p => p.service === label),
    ];
  },
});
