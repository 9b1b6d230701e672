// Lists of incidents, and one incident with its evidence.
import { figure } from './chart.js';
import { h, svg } from './dom.js';
import { MINUTE, WEEK, amount, clock, duration, expectation, moment, plural, sentence, visible } from './format.js';
import { back, badge, choice, facts, section, verdict } from './parts.js';
import { departures } from './services.js';

const FIRST_SHOWN = 6, TOGETHER = 5 * MINUTE;

export const serious = i => i.limit || i.level === 'anomalous';
const startOf = i => Date.parse(i.start);
const endOf = (i, now) => Date.parse(i.end ?? now.time);
const length = ms => duration(Math.max(1000, Math.round(ms / 1000) * 1000));

// marks are the spans of an observable's serious incidents.
export const marks = (incidents, name, now) =>
  incidents.filter(i => i.observable === name && serious(i)).map(i => [startOf(i), endOf(i, now)]);

// episodes groups incidents that overlap, newest first. One that lasts for days does not swallow all the later ones.
function episodes(incidents, now) {
  const all = [];
  for (const i of incidents) {
    const last = all.at(-1), start = startOf(i);
    if (!last || start > last.end + TOGETHER || start > last.start + 72 * TOGETHER) all.push({ start, end: start, open: false, members: [] });
    const episode = all.at(-1);
    episode.members.push(i);
    episode.end = Math.max(episode.end, endOf(i, now));
    episode.open ||= !i.end;
  }
  return all.reverse().sort((a, b) => b.open - a.open);
}

function episodeRow({ start, end, open, members }) {
  const key = members[0].id;
  members.sort((a, b) => !!b.limit - !!a.limit || !!a.harmless - !!b.harmless || b.score - a.score);
  const lead = members.find(i => i.culprit && !i.harmless) ?? members[0];
  const distinct = members.filter((i, n) => members.findIndex(other => other.observable === i.observable) === n);
  return h('li', { 'data-key': key },
    h('div', { class: 'when' }, h('strong', {}, moment(start)),
      h('span', { class: open ? 'ongoing' : 'soft' }, open ? `Going on for ${length(end - start)}` : `Lasted ${length(end - start)}`)),
    h('div', { class: 'what' },
      h('a', { href: `#/incident/${lead.id}` }, `${lead.observable} ${lead.direction === 'low' ? 'fell' : 'rose'} to ${amount(lead.peak.value, lead.unit)}`),
      lead.culprit && h('span', { class: 'soft' }, ' · behind it: ', h('code', {}, visible(lead.culprit))),
      distinct.length > 1 ? h('div', { class: 'chips' }, distinct.map(chip)) : h('div', { class: 'soft' }, sentence(lead.reason))));
}

const chip = i => h('a', { class: `badge ${verdict(i).tone}`, href: `#/incident/${i.id}`, 'data-key': i.id, title: verdict(i).text },
  `${i.direction === 'low' ? '▼' : '▲'} ${i.observable}`);

export function incidentList(incidents, { now, choices }) {
  const all = episodes(incidents.filter(i => choices.gravity === 'all' || serious(i)), now);
  const shown = choices.incidents === 'all' ? all : all.slice(0, FIRST_SHOWN);
  return section('incidents', 'Incidents',
    h('div', { class: 'choices', role: 'group', 'aria-label': 'Which incidents' },
      choice(choices, 'gravity', 'serious', 'Serious'), choice(choices, 'gravity', 'all', 'Slight too')),
    all.length ? h('ol', { class: 'panel episodes' }, shown.map(episodeRow)) : h('p', { class: 'panel soft' }, 'None has been recorded.'),
    shown.length < all.length && h('p', {}, choice(choices, 'incidents', 'all', `Show ${all.length - shown.length} older`)));
}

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

function evidence(i, now) {
  const panels = [i.details && details(i.details), i.services && departures(i.services), i.traffic && traffic(i.traffic), i.processes && processes(i.processes)].flat().filter(Boolean);
  const unseen = [...i.processes?.unseen ?? [], i.missing, i.looking && 'processes: the look is under way'].filter(Boolean);
  return section('evidence', now.simulated ? 'Simulated evidence' : 'Evidence', null,
    panels.length ? h('div', { class: 'pair' }, panels) : h('p', { class: 'panel soft' }, 'No processes or addresses were recorded for this incident.'),
    unseen.map(text => h('p', { class: 'soft' }, `Not seen: ${visible(text)}`)));
}

function repairs(i) {
  const row = r => h('li', {},
    h('div', { class: 'when' }, h('strong', {}, clock(Date.parse(r.time), true)),
      h('span', { class: 'soft' }, `${length(startOf(i) - Date.parse(r.time))} before`)),
    h('div', { class: 'what' }, h('code', {}, visible(r.what)), r.more > 0 && `, and ${r.more} more`, r.failed && ', which failed',
      h('div', { class: 'soft' }, visible([r.rule, r.revision].filter(Boolean).join(', ')))));
  return section('repairs', 'Repairs in the hour before', null,
    h('ol', { class: 'panel episodes' }, i.repairs.map(row)),
    h('p', { class: 'soft' }, i.earlier_repairs > 0 && `${plural(i.earlier_repairs, 'earlier repair')} not shown. `,
      h('code', {}, 'envagent history'), ' has the diffs.'));
}

export const incidentView = id => ({
  title: id.split('-')[1],

  async read(api, { now }) {
    const incident = await api.find('incident', { id });
    if (!incident) return { gone: true };
    const start = startOf(incident), end = endOf(incident, now), margin = Math.max(end - start, 180e3 * now.interval_seconds);
    const to = Math.min(end + margin / 2, Date.parse(now.time));
    return { incident, chart: await api.chart(incident.observable, incident.unit, { from: Math.max(start - margin, to - WEEK), to }) };
  },

  render({ now, incidents, data: { incident: i, chart, gone } }) {
    if (!i) return [back(), gone && h('h1', {}, 'This incident is no longer kept')];
    const start = startOf(i), end = endOf(i, now);
    const others = incidents.filter(o => o.id !== i.id && serious(o) && startOf(o) <= end + TOGETHER && endOf(o, now) >= start - TOGETHER);
    return [
      back(),
      h('div', { class: 'title' }, h('h1', {}, 'Incident in ', h('a', { href: `#/observable/${i.observable}` }, i.observable)), badge(verdict(i))),
      h('p', { class: 'lead' }, sentence(i.reason)),
      facts([
        ['Began', moment(start)], [i.end ? 'Lasted' : 'Going on for', length(end - start)],
        [i.direction === 'low' ? 'Lowest' : 'Peak', amount(i.peak.value, i.unit)], ['Expected', expectation(i.peak, i.unit)],
      ]),
      h('div', { class: 'panel', 'data-key': 'chart' }, figure({ ...chart, marks: [[start, end]] })),
      evidence(i, now),
      i.repairs?.length > 0 && repairs(i),
      others.length > 0 && section('together', `${plural(others.length, 'other incident')} at the same time`, null, h('div', { class: 'chips' }, others.map(chip))),
      h('p', { class: 'soft', 'data-key': 'command' }, 'In a terminal: ', h('code', {}, `envd show ${i.id}`)),
    ];
  },
});
