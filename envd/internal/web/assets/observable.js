// One observable: its recent history, its week and its incidents.
import { figure } from './chart.js';
import { h } from './dom.js';
import { DAY, HOUR, MINUTE, WEEK, amount, duration, expectation, plural, sentence, visible, weekAround } from './format.js';
import { incidentList, marks } from './incidents.js';
import { back, badge, choice, facts, section, standing } from './parts.js';

const SPANS = { '10m': 10 * MINUTE, '1h': HOUR, '6h': 6 * HOUR, '24h': DAY, '7d': WEEK };

// spanOf is the reader's choice, or else a day, or less while history is shorter.
function spanOf({ now, choices }) {
  const held = Date.parse(now.time) - Date.parse(now.oldest ?? now.time);
  return choices.span ?? ['10m', '1h', '6h'].find(name => SPANS[name] >= held) ?? '24h';
}

export const observableView = name => ({
  title: name,

  async read(api, state) {
    const to = Date.parse(state.now.time), o = state.now.observables.find(o => o.name === name);
    if (!o) return {};
    return {
      recent: await api.chart(name, o.unit, { from: to - SPANS[spanOf(state)], to }),
      week: await api.chart(name, o.unit, weekAround(state.choices.week === 'last' ? to - WEEK : to)),
    };
  },

  render(state) {
    const { now, incidents, choices, data } = state, o = now.observables.find(o => o.name === name);
    const own = incidentList(incidents.filter(i => i.observable === name), state);
    if (!o) return [back(), h('h1', {}, 'This host has no such observable now'), own];
    const panel = chart => h('div', { class: 'panel' }, figure(chart && { ...chart, marks: marks(incidents, name, now) }));
    const group = (label, ...buttons) => h('div', { class: 'choices', role: 'group', 'aria-label': label }, buttons);
    return [
      back(),
      h('div', { class: 'title' }, h('h1', {}, name), badge(standing(o))),
      h('p', { class: 'lead' }, visible(o.description), o.reason && `. ${sentence(o.reason)}.`),
      facts([['Now', amount(o.value, o.unit)], ['Expected', expectation(o, o.unit)], ['Learned from', o.level === 'learning' ? plural(o.samples, 'sample') : duration(Math.round(o.learned_seconds) * 1000)]]),
      section('recent', 'Recent history', group('Span', Object.keys(SPANS).map(span => choice({ span: spanOf(state) }, 'span', span, span))), panel(data.recent)),
      section('week', 'The normal week', group('Week', choice(choices, 'week', 'this', 'This week'), choice(choices, 'week', 'last', 'Last week')), panel(data.week)),
      own,
      section('classes', 'Classes', null, h('div', { class: 'chips' }, o.classes?.map(c => h('code', { class: 'badge none' }, c.name)))),
    ];
  },
});
