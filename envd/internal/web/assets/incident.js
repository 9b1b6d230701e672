// One incident: its series as aligned charts in order of cause, what changed, and the evidence.
import { link } from './address.js';
import { api } from './api.js';
import { chartOf, legend } from './chart.js';
import { h } from './dom.js';
import { evidence, repairs } from './evidence.js';
import { WEEK, clock, length, moment, sentence, visible } from './format.js';
import { episodeHeadline, severity, spanOf } from './incidents.js';
import { back, badge, facts, section, verdict } from './parts.js';
import { changeList } from './past.js';

const MOST_CHARTS = 8;
const ENDINGS = { back: 'Over', accepted: 'Accepted as normal', gone: 'No longer measured' };

// ofEpisode presents an episode as an incident of one concern.
const ofEpisode = e => ({
  ...e, headline: episodeHeadline(e), summary: sentence(e.reason), state: verdict(e),
  concerns: [{ name: e.observable, unit: e.unit, since: e.start, episode: e.id, headline: e.observable }],
});

function series(i, { charts, span, episodes }, live) {
  const [start, end] = spanOf(i, live);
  const made = [...span.changes.filter(c => c.kind === 'repair'), ...(i.actions ?? []), ...(episodes[0]?.repairs ?? []).map(r => ({ ...r, text: r.what }))];
  const pins = made.map(({ time, text }) => ({ time: Date.parse(time), text }));
  const drawn = i.concerns.filter(c => charts[c.name]), rest = i.concerns.filter(c => !charts[c.name]);
  return [
    drawn.length > 0 && h('figure', { class: 'panel aligned', id: 'charts', 'data-key': 'charts' }, drawn.map(c => h('div', { 'data-key': c.name },
      h('div', { class: 'heading' }, h('h3', {}, h('a', { href: link(`observable/${c.name}`, { at: Math.min(end, charts[c.name].to) }) }, visible(c.headline))),
        h('small', { class: 'soft' }, [`From ${clock(Date.parse(c.since), true)}`, ENDINGS[c.ending]].filter(Boolean).join(' · '))),
      chartOf({ ...charts[c.name], marks: [[start, end]], pins, aligned: true, limit: ['limit', 'forecast'].includes(c.cause) ? c.reference : null }))),
    legend({ marks: [i], pins, marked: i.observable && 'Episode' })),
    rest.length + (i.more ?? 0) > 0 && section('rest', 'Also', null,
      h('ul', { class: 'panel notices' }, rest.map(c => h('li', {}, visible(c.headline))), i.more > 0 && h('li', { class: 'soft' }, `and ${i.more} more`))),
  ];
}

const actions = list => section('actions', 'What envagent did', null, h('ol', { class: 'panel episodes' }, list.map(a =>
  h('li', {}, h('div', { class: 'when' }, h('strong', {}, clock(Date.parse(a.time), true))), h('div', { class: 'what' }, visible(a.text))))));

export const incidentView = id => ({
  title: id.split('Z-')[1],

  async read({ now }) {
    const found = await api.find('incident', { id });
    if (!found) return { gone: true };
    const { incidents: [whole], episodes } = found, i = whole ? { ...whole, state: severity(whole) } : ofEpisode(episodes[0]);
    const [start, end] = spanOf(i, now), margin = Math.max(end - start, 90e3 * now.interval_seconds);
    const from = start - Math.min(margin, WEEK / 4), times = { from, to: Math.max(start + 1, Math.min(end + margin / 2, Date.parse(now.time), from + WEEK)) };
    const measured = i.concerns.filter(c => c.cause !== 'sensor').slice(0, MOST_CHARTS);
    return { i, episodes, charts: await api.charts(measured, times), span: await api.span(times) };
  },

  render({ live, data }) {
    const { i, episodes, span, gone } = data;
    if (!i) return [back(), gone ? h('h1', {}, 'This incident or episode is no longer kept') : h('p', { class: 'soft' }, 'Reading…')];
    const [start, end] = spanOf(i, live), peak = Date.parse(episodes[0]?.peak.time ?? i.start), before = episodes.find(e => e.repairs);
    const then = (at, text) => h('a', { href: link('', { at }), title: 'The whole host at that time' }, text);
    return [
      back(),
      h('div', { class: 'title' }, h('h1', {}, visible(i.headline)), badge(i.state)),
      i.summary && h('p', { class: 'lead' }, visible(i.summary)),
      facts([
        ['Began', then(start, moment(start))], ['Peak', then(peak, clock(peak))], [i.end ? 'Lasted' : 'Going on for', length(end - start)],
        i.incident && i.incident !== id && ['Part of', h('a', { href: link(`incident/${i.incident}`, {}) }, 'an incident of the host')],
      ]),
      i.actions?.length > 0 && actions(i.actions),
      series(i, data, live),
      evidence(episodes, live),
      before && repairs(before),
      changeList(span.changes.filter(c => !(before && c.kind === 'repair' && Date.parse(c.time) <= Date.parse(before.start)))),
      h('p', { class: 'soft', 'data-key': 'command' }, 'In a terminal: ', h('code', {}, `envd show ${i.id}`)),
    ];
  },
});
