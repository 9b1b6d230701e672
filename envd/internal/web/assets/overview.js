// The whole host: what is odd now, incidents, and every observable at a glance.
import { h } from './dom.js';
import { amount, duration, expectation, plural, sentence, visible } from './format.js';
import { incidentList } from './incidents.js';
import { badge, glanceSpan, section, standing, tile } from './parts.js';
import { sparkline } from './plot.js';
import { serviceList } from './services.js';

const MOST_CARDS = 6;

const isOdd = o => ['critical', 'odd'].includes(standing(o).tone);

function headline(now) {
  const count = test => now.observables.filter(test).length;
  const odd = count(o => isOdd(o) && !standing(o).held), held = count(o => standing(o).held);
  const learning = count(o => o.level === 'learning'), unusual = count(o => standing(o).tone === 'unusual');
  const calm = count(o => standing(o).tone === 'calm');
  let [tone, text] = ['calm', 'Nothing is odd now'];
  if (odd) [tone, text] = [count(o => standing(o).tone === 'critical') ? 'critical' : 'odd', `${plural(odd, 'observable')} ${odd === 1 ? 'is' : 'are'} odd now`];
  else if (held) [tone, text] = ['unusual', 'Settling after an anomaly'];
  else if (learning > calm) [tone, text] = ['none', 'Learning what is normal'];
  const owed = now.warm_up - Math.max(0, ...now.observables.map(o => o.samples));
  const wait = owed > 0 ? `; judging starts in about ${duration(owed * now.interval_seconds * 1000)}` : '';
  const tally = [[held, 'lately anomalous'], [unusual, 'a little unusual'], [calm, 'as expected for this time of the week'], [learning, `still learning${wait}`]];
  return h('div', { class: `headline ${tone}`, 'data-key': 'headline' }, h('h1', {}, text),
    h('p', { class: 'soft' }, tally.filter(([n]) => n).map(([n, what]) => `${n} ${what}`).join(' · ')));
}

function card(o, chart, incidents) {
  const incident = incidents.findLast(i => i.observable === o.name), state = standing(o);
  return h('article', { class: `panel card ${state.tone}`, 'data-key': o.name },
    h('div', { class: 'title' }, h('h3', {}, h('a', { href: `#/observable/${o.name}` }, o.name)), badge(state)),
    h('p', { class: 'soft' }, visible(o.description)),
    h('p', { class: 'reading' }, h('strong', {}, amount(o.value, o.unit)), h('span', { class: 'soft' }, `expected ${expectation(o, o.unit)}`)),
    sparkline(chart),
    h('p', { class: 'reason' }, o.reason ? sentence(o.reason) : incident && `Earlier: ${incident.reason}`,
      incident?.harmless && h('span', { class: 'soft' }, ' (a harmless direction)')),
    incident && h('a', { href: `#/incident/${incident.id}` }, incident.culprit && !incident.harmless ? ['Behind it: ', h('code', {}, visible(incident.culprit))] : 'See the incident', ' →'));
}

// oddNow gives cards to the gravest, and to those with a culprit. It ignores scores, which would reorder them at every sample.
function oddNow({ now, incidents, data: { charts } }) {
  const rank = o => {
    const incident = incidents.findLast(i => i.observable === o.name);
    return 8 * (standing(o).tone === 'critical') + 4 * !incident?.harmless + 2 * !standing(o).held + !!incident?.culprit;
  };
  const odd = now.observables.filter(isOdd).sort((a, b) => rank(b) - rank(a) || (a.name < b.name ? -1 : 1));
  const chip = o => h('a', { class: `badge ${standing(o).tone}`, href: `#/observable/${o.name}`, 'data-key': o.name }, `${o.name} ${amount(o.value, o.unit)}`);
  return [
    odd.length > 0 && h('div', { class: 'cards', id: 'odd', 'data-key': 'odd' }, odd.slice(0, MOST_CARDS).map(o => card(o, charts?.[o.name], incidents))),
    odd.length > MOST_CARDS && h('div', { class: 'chips', 'data-key': 'also' }, h('span', { class: 'soft' }, 'Also'), odd.slice(MOST_CARDS).map(chip)),
  ];
}

function observables({ now, choices, data: { charts } }) {
  const wanted = choices.filter.trim().toLowerCase(), span = glanceSpan(now);
  const all = now.observables.filter(o => o.kind !== 'service' && `${o.name} ${o.description}`.toLowerCase().includes(wanted)).sort((a, b) => a.name < b.name ? -1 : 1);
  const idle = o => !wanted && !isOdd(o) && !o.value && (o.value === 0 || o.entropy_of) && !charts?.[o.name]?.points.some(p => p[2] || p[3]);
  const tiles = list => h('div', { class: 'tiles' }, list.map(o => tile(o, charts?.[o.name])));
  return section('observables', ['Observables ', h('small', { class: 'soft' }, `the last ${duration(span.to - span.from)}`)],
    h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter observables', 'data-choice': 'filter', value: choices.filter }),
    tiles(all.filter(o => !idle(o))),
    all.length === 0 && h('p', { class: 'soft' }, 'No observable matches.'),
    all.some(idle) && h('details', {}, h('summary', {}, `${all.filter(idle).length} more are idle`), tiles(all.filter(idle))));
}

const notices = (key, list) => list.length > 0 && h('ul', { class: `panel notices ${key}`, 'data-key': key },
  list.map(n => h('li', {}, h('strong', {}, n.source), `: ${visible(n.text)}`)));

export const overview = () => ({
  read: async (api, { now }) => ({ charts: await api.glance(now.observables, glanceSpan(now)) }),

  render(state) {
    const { now, incidents } = state, remarks = now.notices.filter(n => !n.failing);
    return [
      headline(now),
      notices('faults', now.notices.filter(n => n.failing)),
      oddNow(state),
      incidentList(incidents, state),
      serviceList(now),
      observables(state),
      remarks.length > 0 && section('remarks', 'From the daemon', null, notices('remarks', remarks)),
    ];
  },
});
