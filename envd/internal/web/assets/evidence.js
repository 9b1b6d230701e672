// What was behind an episode: addresses, services, processes, files and the agent's repairs.
import { h, svg } from './dom.js';
import { amount, clock, length, moment, plural, visible } from './format.js';
import { section } from './parts.js';
import { departures } from './services.js';

// bars shows shares as parts of total, or with no total as parts of the largest.
function bars(title, shares, total, unit, note) {
  if (!shares?.length) return null;
  const rest = total - shares.reduce((sum, share) => sum + share.value, 0), whole = Math.max(total, shares[0].value) || 1;
  const rows = rest > total / 200 ? [...shares, { name: 'All others', value: rest, rest: true }] : shares;
  return h('div', { class: 'panel', 'data-key': title }, h('h3', {}, title), note && h('p', { class: 'soft' }, note),
    h('table', { class: 'bars' }, h('tbody', {}, rows.map(share => h('tr', { class: share.rest && 'rest' },
      h('th', { scope: 'row' }, h(share.rest ? 'span' : 'code', {}, visible(share.name)),
        share.parent && h('small', { class: 'soft' }, ` from ${visible(share.parent)}`)),
      h('td', {}, svg('svg', { 'aria-hidden': 'true' }, svg('rect', { width: `${Math.max(0.5, 100 * share.value / whole)}%`, height: '100%', rx: 2 }))),
      h('td', {}, amount(share.value, unit)))))));
}

function traffic(t) {
  const spread = { low: ': a few addresses dominate', high: ': spread over many addresses' }[t.band] ?? '';
  const note = `${amount(t.distinct)} in all behind ${t.of} at ${clock(Date.parse(t.time), true)}. Entropy ${amount(t.entropy, 'percent')}${spread}.`;
  return [bars('Remote addresses', t.addresses, t.events, 'count', note), bars('Ports', t.ports, t.events, 'count')];
}

function grown(title, list, remark) {
  return list && h('div', { class: 'panel', 'data-key': title }, h('h3', {}, title), list.map(f =>
    h('p', {}, h('code', {}, visible(f.path)), ` ${amount(f.bytes, 'bytes')}, `, h('span', { class: 'soft' }, remark(f)))));
}

function processes(p) {
  const [unit, by] = {
    cpu: ['percent', 'CPU, where 100% is one processor'], memory: ['bytes', 'resident memory'], disk: ['bytes/s', 'disk I/O'],
    growth: ['bytes/s', 'growth of their files'], created: ['1/s', 'files seen being made'],
    threads: ['count', 'threads'], descriptors: ['count', 'open descriptors'],
  }[p.by] ?? ['count', 'number of processes'];
  const changeUnit = p.by === 'memory' ? 'bytes' : 'count';
  return [
    bars('Commands', p.commands, p.total, unit, `By ${by}${p.on ? ` on ${visible(p.on)}` : ''}, at ${clock(Date.parse(p.time), true)}.`),
    grown('Files that grew or were written in the last day', p.files,
      f => f.rate ? `growing by ${amount(f.rate, 'bytes/s')}` : `written ${moment(Date.parse(f.written))}`),
    grown('Folders, by what is new in the last day', p.folders, f => `entries: ${amount(f.entries)}`),
    bars('Users', p.users, p.total, unit),
    bars('Units and containers', p.units, p.total, unit),
    bars('Forking', p.forkers, 0, 'count', `Children caught. The host made ${amount(p.forks_per_second)} processes and threads a second.`),
    p.changes?.length > 0 && h('div', { class: 'panel', 'data-key': 'changes' },
      h('h3', {}, `${p.by === 'memory' ? 'Memory' : 'Processes'} since ${moment(Date.parse(p.normal))}, when it was normal`),
      h('table', { class: 'bars' }, h('tbody', {}, p.changes.map(c => h('tr', {}, h('th', { scope: 'row' }, h('code', {}, visible(c.name))),
        h('td', {}, `${amount(c.before, changeUnit)} → ${amount(c.now, changeUnit)}`)))))),
  ];
}

function details(lines) {
  return h('div', { class: 'panel', 'data-key': 'details' }, h('h3', {}, 'Details'), lines.map(line => h('p', {}, h('code', {}, visible(line)))));
}

// evidence takes each kind from the first episode that has it. Episodes are in order of cause.
export function evidence(episodes, now) {
  const first = (key, draw) => [episodes.find(e => e[key])].filter(Boolean).map(e => draw(e[key]));
  const panels = [first('details', details), first('traffic', traffic), first('services', departures), first('processes', processes)].flat(2).filter(Boolean);
  const i = episodes.find(e => e.processes) ?? episodes[0] ?? {};
  const unseen = [...i.processes?.unseen ?? [], i.missing, i.looking && 'processes: the look is under way'].filter(Boolean);
  return section('evidence', now.simulated ? 'Simulated evidence' : 'Evidence', null,
    panels.length ? h('div', { class: 'pair' }, panels) : h('p', { class: 'panel soft' }, 'No processes or addresses were recorded.'),
    unseen.map(text => h('p', { class: 'soft' }, `Not seen: ${visible(text)}`)));
}

export function repairs(i) {
  const row = r => h('li', {},
    h('div', { class: 'when' }, h('strong', {}, clock(Date.parse(r.time), true)),
      h('span', { class: 'soft' }, `${length(Date.parse(i.start) - Date.parse(r.time))} before`)),
    h('div', { class: 'what' }, h('code', {}, visible(r.what)), r.more > 0 && `, and ${r.more} more`, r.failed && ', which failed',
      h('div', { class: 'soft' }, visible([r.rule, r.revision].filter(Boolean).join(', ')))));
  return section('repairs', 'Repairs in the hour before', null,
    h('ol', { class: 'panel episodes' }, i.repairs.map(row)),
    h('p', { class: 'soft' }, i.earlier_repairs > 0 && `${plural(i.earlier_repairs, 'earlier repair')} not shown. `,
      h('code', {}, 'envagent history'), ' has the diffs.'));
}
