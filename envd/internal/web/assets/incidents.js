// Lists of the host's incidents and of single observables' episodes, one row for each as in `envd show`.
import { link } from './address.js';
import { h } from './dom.js';
import { amount, length, moment, sentence, visible } from './format.js';
import { badge, choice, folded, group, section, verdict } from './parts.js';

const FIRST_SHOWN = 5, MOST_SHOWN = 300, MOST_CHIPS = 8;
const LISTS = { incidents: 'Incidents', serious: 'Serious episodes', all: 'All episodes' };

export const serious = e => e.limit || e.soon || e.level === 'anomalous';
// spanOf gives the start and end of an incident or an episode.
export const spanOf = (record, live) => [Date.parse(record.start), Date.parse(record.end ?? live.time)];
export const episodeHeadline = e => `${e.observable} ${e.direction === 'low' ? 'fell' : 'rose'} to ${amount(e.peak.value, e.unit)}`;
export const severity = i => ({ tone: i.severity === 'critical' ? 'critical' : 'odd', text: sentence(i.severity) });
export const culpritOf = (i, episodes) => i.concerns.slice(0, 3).map(c => episodes.find(e => e.id === c.episode)?.culprit).find(Boolean);

function row(record, live, headline, culprit, ...more) {
  const [start, end] = spanOf(record, live);
  return h('li', { 'data-key': record.id },
    h('div', { class: 'when' }, h('strong', {}, moment(start)),
      h('span', { class: record.end ? 'soft' : 'ongoing' }, `${record.end ? 'Lasted' : 'Going on for'} ${length(end - start)}`)),
    h('div', { class: 'what' }, h('a', { href: link(`incident/${record.id}`, {}) }, visible(headline)),
      culprit && h('span', { class: 'soft' }, ' · behind it: ', h('code', {}, visible(culprit))), more));
}

const incidentRow = (i, { live, records }) => row(i, live, i.headline, culpritOf(i, records.episodes),
  i.concerns.length > 1 && h('div', { class: 'chips' },
    i.concerns.slice(0, MOST_CHIPS).map(c => h('span', { class: `badge ${c.cause === 'limit' ? 'critical' : 'odd'}` }, `${c.direction === 'low' ? '▼' : '▲'} ${c.name}`))));

const episodeRow = (e, { live }) => row(e, live, episodeHeadline(e), e.culprit, h('div', { class: 'soft' }, badge(verdict(e)), ' ', sentence(e.reason)));

// incidentList is for the host, or for one observable. Looking back, it leaves out what had not yet begun.
export function incidentList(state, name) {
  const { records, address: { at, choices } } = state, lists = Object.keys(LISTS).slice(name ? 1 : 0);
  const list = lists.includes(choices.list) ? choices.list : lists[0], draw = list === 'incidents' ? incidentRow : episodeRow;
  const all = (list === 'incidents' ? records?.incidents : records?.episodes.filter(e => (!name || e.observable === name) && (list === 'all' || serious(e))))
    ?.filter(r => !at || Date.parse(r.start) <= at).reverse().sort((a, b) => !b.end - !a.end) ?? [];
  return section('incidents', (list === 'incidents' ? 'Incidents' : 'Episodes') + (at ? ' until then' : ''), group('Which to list', lists.map(key => choice(list, 'list', key, LISTS[key]))),
    all.length === 0 ? h('p', { class: 'panel soft' }, records ? 'None has been recorded.' : 'Reading…')
      : folded(all.slice(0, MOST_SHOWN), FIRST_SHOWN, part => h('ol', { class: 'panel episodes' }, part.map(r => draw(r, state))),
        count => `${count} older${all.length > MOST_SHOWN ? `, of ${all.length - FIRST_SHOWN}; go back in time for the rest` : ''}`));
}
