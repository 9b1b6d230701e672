// The whole host at one time: its verdict and the cause, incidents, services, processes, and every observable at a glance.
import { link } from './address.js';
import { api } from './api.js';
import { chartOf, legend } from './chart.js';
import { h } from './dom.js';
import { amount, duration, expectation, sentence, visible } from './format.js';
import { incidentList, spanOf } from './incidents.js';
import { badge, glanceSpan, isOdd, section, standing, tile, whenLine } from './parts.js';
import { changeList, processList, ranking, spanText } from './past.js';
import { sparkline } from './plot.js';
import { serviceList } from './services.js';

const MOST_CARDS = 3;

function hostState({ verdict: { level, until, incident }, observables, judged }) {
  if (judged === false) return ['none', 'No verdict was kept for this time'];
  const breach = observables.find(o => standing(o).tone === 'critical'), ending = observables.find(o => standing(o).soon);
  if (level === 'anomalous') return [breach ? 'critical' : 'odd', 'The host is in trouble'];
  if (breach) return ['critical', `${breach.name} is past its limit`];
  if (ending) return ['odd', `${ending.name} is running out`];
  if (until || incident) return ['unusual', 'Settling after trouble'];
  return level === 'normal' ? ['calm', 'The host is normal'] : ['none', 'Learning what is normal'];
}

function headline({ now }) {
  const count = test => now.observables.filter(o => test(standing(o), o)).length, [tone, text] = hostState(now), { summary, incident } = now.verdict;
  const owed = now.past ? 0 : now.warm_up - Math.max(0, ...now.observables.map(o => o.samples));
  const tally = [
    [count((_, o) => isOdd(o)), 'anomalous, or lately so'], [count(s => s.tone === 'unusual'), 'a little unusual'],
    [count(s => s.slight), 'changed too little to matter'], [count(s => s.tone === 'calm' && !s.slight), 'as expected for this time of the week'],
    [count((_, o) => o.level === 'learning'), `still learning${owed > 0 ? `; judging starts in about ${duration(owed * now.interval_seconds * 1000)}` : ''}`],
  ];
  return h('div', { class: `headline ${tone}`, 'data-key': 'headline' }, h('h1', {}, now.past ? text.replace(' is ', ' was ') : text),
    (summary || incident) && h('p', { id: 'cause' }, summary && [h('strong', {}, 'Likely cause: '), visible(summary), '. '],
      incident && h('a', { href: link(`incident/${incident}`, {}) }, 'See the incident →')),
    h('p', { class: 'soft' }, tally.filter(([n]) => n).map(([n, what]) => `${n} ${what}`).join(' · ')));
}

function card(o, { now, records, data }) {
  const episode = records?.episodes.findLast(e => e.observable === o.name && Date.parse(e.start) <= Date.parse(now.time)), state = standing(o);
  return h('article', { class: `panel card ${state.tone}`, 'data-key': o.name },
    h('div', { class: 'title' }, h('h3', {}, h('a', { href: link(`observable/${o.name}`) }, o.name)), badge(state)),
    h('p', { class: 'soft', title: visible(o.description ?? '') }, visible(o.description ?? '')),
    h('p', { class: 'reading' }, h('strong', {}, amount(o.value, o.unit)), h('span', { class: 'soft' }, `expected ${expectation(o, o.unit)}`)),
    sparkline(data.charts?.[o.name]),
    h('p', { class: 'reason' }, o.reason ? sentence(o.reason) : episode && `Earlier: ${episode.reason}`),
    episode && h('a', { href: link(`incident/${episode.incident ?? episode.id}`, {}) },
      episode.culprit && !episode.harmless ? ['Behind it: ', h('code', {}, visible(episode.culprit))] : `See the ${episode.incident ? 'incident' : 'episode'}`, ' →'));
}

// leading are the observables that get cards: the host's likeliest causes, and whatever is past a limit or running out.
function leading({ observables, verdict: { causes = [] } }) {
  const urgent = o => standing(o).tone === 'critical' || standing(o).soon;
  return observables.filter(o => urgent(o) || causes.slice(0, MOST_CARDS).includes(o.name)).slice(0, 4 * MOST_CARDS);
}

function oddNow(state) {
  const cards = leading(state.now), rest = state.now.observables.filter(o => isOdd(o) && !cards.includes(o)).sort((a, b) => a.name < b.name ? -1 : 1);
  const chip = o => h('a', { class: `badge ${standing(o).tone}`, href: link(`observable/${o.name}`), 'data-key': o.name }, `${o.name} ${amount(o.value, o.unit)}`);
  return [
    cards.length > 0 && h('div', { class: 'cards', id: 'odd', 'data-key': 'odd' }, cards.map(o => card(o, state))),
    rest.length > 0 && h('div', { class: 'chips', 'data-key': 'also' }, h('span', { class: 'soft' }, cards.length ? 'Also' : 'Anomalous by themselves'), rest.map(chip)),
  ];
}

// strip is one chart to drag on, of whatever was most unusual.
function strip({ live, records, address: { at }, data: { lead, span } }) {
  const marks = records?.incidents.map(i => spanOf(i, live)) ?? [];
  const pins = span?.changes.filter(c => c.kind === 'repair').map(c => ({ time: Date.parse(c.time), text: c.text })) ?? [];
  return lead && h('figure', { class: 'panel aligned', id: 'strip', 'data-key': 'strip' },
    h('div', { class: 'heading' }, h('h3', {}, h('a', { href: link(`observable/${lead.name}`) }, lead.name)),
      h('small', { class: 'soft' }, matchMedia('(pointer: coarse)').matches ? 'Drag to go to a span of time' : 'Click to go to a time, or drag to choose a span')),
    chartOf({ ...lead, marks, pins, at }), legend({ marks, pins }));
}

function observables({ now, address, data: { charts } }) {
  const filter = address.choices.filter ?? '', wanted = filter.trim().toLowerCase();
  const all = now.observables.filter(o => o.kind !== 'service' && `${o.name} ${o.description ?? ''}`.toLowerCase().includes(wanted)).sort((a, b) => a.name < b.name ? -1 : 1);
  const idle = o => !wanted && !isOdd(o) && !o.value && (o.value === 0 || o.entropy_of) && !charts?.[o.name]?.points.some(p => p[2] || p[3]);
  const tiles = list => h('div', { class: 'tiles' }, list.map(o => tile(o, charts?.[o.name])));
  return section('observables', ['Observables ', h('small', { class: 'soft' }, spanText(glanceSpan(now, address)))],
    h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter observables', 'data-choice': 'filter', value: filter }),
    tiles(all.filter(o => !idle(o))),
    all.length === 0 && h('p', { class: 'soft' }, 'No observable matches.'),
    all.some(idle) && h('details', {}, h('summary', {}, `${all.filter(idle).length} more are idle`), tiles(all.filter(idle))));
}

const notices = (key, list) => list.length > 0 && h('ul', { class: `panel notices ${key}`, 'data-key': key },
  list.map(n => h('li', {}, h('strong', {}, n.source), `: ${visible(n.text)}`)));

export const overview = () => ({
  async read({ now, address }) {
    const times = glanceSpan(now, address), cards = leading(now), span = await api.span({ ...times, to: times.to + 1 });
    const lead = cards[0] ?? span.unusual.find(u => u.cause) ?? now.observables.find(o => o.name === 'cpu') ?? now.observables[0];
    return {
      span,
      lead: lead && (await api.charts([lead], times))[lead.name],
      charts: await api.glance(now.observables.filter(o => o.kind !== 'service' || cards.includes(o)), times),
    };
  },

  render(state) {
    const { now, stored, address, data: { span } } = state, remarks = now.notices.filter(n => !n.failing);
    const unusual = [ranking(span, glanceSpan(now, address)), changeList(span?.changes)];
    const work = [serviceList(now), processList(stored, address.choices)];
    return [
      whenLine(state),
      headline(state),
      notices('faults', now.notices.filter(n => n.failing)),
      oddNow(state),
      strip(state),
      now.past ? [unusual, work, incidentList(state)] : [incidentList(state), work, unusual],
      observables(state),
      remarks.length > 0 && section('remarks', 'From the daemon', null, notices('remarks', remarks)),
    ];
  },
});
