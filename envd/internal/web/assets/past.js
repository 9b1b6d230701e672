// What the look back adds to a view: processes, the ranking of a span, and what changed in it.
import { link } from './address.js';
import { h } from './dom.js';
import { DAY, amount, clock, expectation, length, moment, plural, visible } from './format.js';
import { badge, choice, folded, group, section, table, verdict } from './parts.js';

const FIRST_SHOWN = 6;
const MEASURES = { cpu: ['CPU', 'percent'], memory: ['Memory', 'bytes'], io: ['Disk I/O', 'bytes/s'] };

export const spanText = ({ from, to }) => `${moment(from)} to ${to - from < 12 * 3600e3 ? clock(to) : moment(to)}`;

export function processList(stored, choices, keep = () => true) {
  const by = Object.hasOwn(MEASURES, choices.by) ? choices.by : 'excess';
  const all = stored?.processes?.filter(keep).toSorted((a, b) => (b[by] ?? 0) - (a[by] ?? 0)) ?? [];
  const measured = label => stored.services.some(s => s.name === label);
  const cell = (p, key) => [amount(p[key], MEASURES[key][1]), p.usual && h('small', { class: 'soft' }, `usually ${amount(p.usual[key], MEASURES[key][1])}`)];
  const rows = list => table(['Command', ...Object.values(MEASURES).map(([title]) => title), 'User and service'], list.map(p => [
    `${p.command} ${p.user} ${p.service}`,
    [h('code', {}, visible(p.command)), p.count > 1 && h('span', { class: 'soft' }, ` × ${p.count}`),
      p.usual ? p.excess && h('small', { class: 'state' }, 'far above its usual')
        : stored.usual_from && h('small', { class: p.excess ? 'state' : 'soft' }, 'not usually among the heaviest')],
    ...Object.keys(MEASURES).map(key => cell(p, key)),
    [visible(p.user), p.service && h('small', { class: 'soft' }, measured(p.service) ? h('a', { href: link(`service/${p.service}`) }, p.service) : visible(p.service))],
  ]));
  return all.length > 0 && section('processes', ['Heaviest processes ', stored.usual_from && h('small', { class: 'soft' }, `beside ${stored.usual_from}`)],
    group('Sort by', choice(by, 'by', 'excess', 'Strangest'), Object.entries(MEASURES).map(([key, [title]]) => choice(by, 'by', key, title))),
    folded(all, FIRST_SHOWN, rows, count => `${count} more`));
}

export function ranking(span, times) {
  const rows = list => table(['Observable', 'Peak', 'Expected', 'From', 'For', 'State'], list.map(u => [
    u.name, [h('a', { href: link(`observable/${u.name}`) }, u.name), u.cause && h('small', { class: 'state' }, 'likely cause')],
    h('a', { href: link('', { at: Date.parse(u.peak.time) }), title: 'The host at that time' }, amount(u.peak.value, u.unit)),
    expectation(u.peak, u.unit), (times.to - times.from < DAY ? clock : moment)(Date.parse(u.first)), length(u.seconds * 1000),
    [badge(verdict({ ...u, limit: u.level === 'limit', soon: u.level === 'soon' })), u.harmless && h('small', { class: 'soft' }, 'harmless')],
  ]));
  const none = !span ? 'Reading…' : span.judged_samples ? 'Nothing strayed by two deviations.' : 'No verdicts were kept for this time.';
  return section('ranking', ['Most unusual ', h('small', { class: 'soft' }, spanText(times))], null,
    span?.unusual.length ? folded(span.unusual, FIRST_SHOWN, rows, count => `${count} more`) : h('p', { class: 'panel soft' }, none));
}

// changeList has the newest first.
export function changeList(changes = []) {
  const rows = list => h('ol', { class: 'panel episodes' }, list.map(c => h('li', {},
    h('div', { class: 'when' }, h('a', { href: link('', { at: Date.parse(c.time) }) }, moment(Date.parse(c.time), true))),
    h('div', { class: 'what' }, h('span', { class: 'badge none' }, c.kind), ' ', visible(c.text)))));
  return changes.length > 0 && section('changes', 'What changed', null, folded(changes.toReversed(), FIRST_SHOWN, rows, count => plural(count, 'earlier change')));
}
