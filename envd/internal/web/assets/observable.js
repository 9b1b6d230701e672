// One observable: its recent history, its week and its episodes.
import { api } from './api.js';
import { chartOf, legend } from './chart.js';
import { h } from './dom.js';
import { DAY, HOUR, MINUTE, WEEK, amount, duration, expectation, plural, sentence, visible, weekAround } from './format.js';
import { incidentList, serious, spanOf } from './incidents.js';
import { back, badge, choice, facts, group, section, standing, whenLine } from './parts.js';
import { spanText } from './past.js';

const SPANS = { '10m': 10 * MINUTE, '1h': HOUR, '6h': 6 * HOUR, '24h': DAY, '7d': WEEK };

// chosenSpan is the reader's choice, or else a day, or less while history is shorter.
function chosenSpan({ now, address: { choices } }) {
  const held = Date.parse(now.time) - Date.parse(now.oldest ?? now.time);
  return Object.hasOwn(SPANS, choices.span) ? choices.span : ['10m', '1h', '6h'].find(name => SPANS[name] >= held) ?? '24h';
}

export const observableView = name => ({
  title: name,

  async read(state) {
    const { now, address: { at, from, choices } } = state, to = at ?? Date.parse(now.time), o = now.observables.find(o => o.name === name) ?? { name };
    const times = { from: from ?? to - SPANS[chosenSpan(state)], to }, week = weekAround(choices.week === 'last' ? to - WEEK : to);
    return {
      recent: (await api.charts([o], times))[name],
      week: (await api.charts([o], week, at ? {} : { normal: '' }))[name],
      changes: (await api.span(times)).changes,
    };
  },

  render(state) {
    const { now, live, records, address: { at, from, choices }, data } = state, o = now.observables.find(o => o.name === name);
    const marks = records?.episodes.filter(e => e.observable === name && serious(e)).map(e => spanOf(e, live)) ?? [];
    const pins = data.changes?.filter(c => c.kind === 'repair').map(c => ({ time: Date.parse(c.time), text: c.text })) ?? [];
    const panel = (chart, more) => h('figure', { class: 'panel' }, chartOf(chart && { ...chart, marks, at, ...more }), legend({ marks, marked: 'Episode', ...more }));
    const week = choices.week === 'last' ? 'last' : 'this', left = o?.time_left_seconds;
    return [
      back(),
      h('div', { class: 'title' }, h('h1', {}, name), badge(o ? standing(o) : { tone: 'none', text: 'Not measured at this time' })),
      o && h('p', { class: 'lead' }, [visible(o.description ?? ''), sentence(o.reason)].filter(Boolean).join('. ')),
      whenLine(state),
      o && facts([
        [at ? 'Then' : 'Now', amount(o.value, o.unit)], ['Expected', expectation(o, o.unit)], left != null && ['Runs out in', duration(left * 1000)],
        !at && ['Learned from', o.level === 'learning' ? plural(o.samples, 'sample') : duration(Math.round(o.learned_seconds) * 1000)],
      ]),
      section('recent', ['History ', data.recent && h('small', { class: 'soft' }, spanText(data.recent))],
        group('Span', Object.keys(SPANS).map(span => choice(!from && chosenSpan(state), 'span', span, span))), panel(data.recent, { pins })),
      section('week', at ? 'The week' : 'The normal week',
        group('Week', choice(week, 'week', 'this', at ? 'That week' : 'This week'), choice(week, 'week', 'last', 'The week before')), panel(data.week)),
      incidentList(state, name),
      o?.classes.length > 0 && section('classes', 'Classes', null, h('div', { class: 'chips' }, o.classes.map(c => h('code', { class: 'badge none' }, c.name)))),
    ];
  },
});
