// Small pieces that several views share.
import { link } from './address.js';
import { h } from './dom.js';
import { HOUR, MINUTE, amount, length, moment, visible, zoneName } from './format.js';
import { sparkline } from './plot.js';

const SPANS = [60e3, 5 * 60e3, 15 * 60e3, HOUR, 3 * HOUR, 6 * HOUR];

const has = (o, kind) => ['high', 'low'].find(direction => o.classes?.some(c => c.name === `${o.name}_${direction}_${kind}`));

// verdict puts an observable's or an incident's level in words. Its tone is critical, odd, unusual, calm or none.
export function verdict({ level, direction, limit, soon }) {
  const arrow = direction === 'low' ? '▼' : '▲';
  if (limit) return { tone: 'critical', text: `${arrow} Past its limit` };
  if (soon) return { tone: 'odd', text: `${arrow} Running out`, soon };
  switch (level) {
    case 'anomalous': return { tone: 'odd', text: `${arrow} Anomalous` };
    case 'dev3': case 'dev2': return { tone: 'unusual', text: `${arrow} ${level.at(-1)} deviations` };
    case 'dev1': return { tone: 'calm', text: `${arrow} 1 deviation` };
    case 'normal': return { tone: 'calm', text: 'Normal' };
    case 'learning': return { tone: 'none', text: 'Learning' };
    case 'unjudged': return { tone: 'none', text: 'No band was kept' };
    default: return { tone: 'none', text: 'No reading' };
  }
}

// standing is an observable's verdict, given that limits and held classes count too.
export function standing(o) {
  if (has(o, 'limit')) return verdict({ limit: true, direction: has(o, 'limit') });
  if (has(o, 'soon')) return verdict({ soon: true, direction: has(o, 'soon') });
  if (o.level !== 'anomalous' && has(o, 'anomalous')) return { tone: 'odd', text: 'Lately anomalous', held: true };
  // The daemon passes over a change that is rare but under the observable's minimum.
  if (verdict(o).tone === 'calm' && Math.abs(o.value - o.expected) > 3 * o.stddev && amount(o.value, o.unit) !== amount(o.expected, o.unit)) {
    return { tone: 'calm', text: 'Too small a change to matter', slight: true };
  }
  return verdict(o);
}

export const isOdd = o => ['critical', 'odd'].includes(standing(o).tone);

export const badge = ({ tone, text }) => h('span', { class: `badge ${tone}` }, text);

export const section = (key, title, aside, ...content) =>
  h('section', { 'data-key': key, id: key }, h('div', { class: 'heading' }, h('h2', {}, title), aside), content);

export const facts = pairs =>
  h('dl', { class: 'facts' }, pairs.filter(Boolean).map(([term, value]) => h('div', {}, h('dt', {}, term), h('dd', {}, value))));

// choice is a button that sets one of the reader's choices, which is now at chosen.
export const choice = (chosen, name, value, text) =>
  h('button', { type: 'button', 'data-choice': name, 'data-value': value, 'aria-pressed': String(chosen === value) }, text);

export const group = (label, ...buttons) => h('div', { class: 'choices', role: 'group', 'aria-label': label }, buttons);

// folded draws the first of a list, and folds the rest away.
export const folded = (all, first, draw, label) =>
  [draw(all.slice(0, first)), all.length > first && h('details', {}, h('summary', {}, label(all.length - first)), draw(all.slice(first)))];

// table has rows of a key, a heading and cells.
export const table = (titles, rows) => h('div', { class: 'panel table' }, h('table', {},
  h('thead', {}, h('tr', {}, titles.map(title => h('th', { scope: 'col' }, title)))),
  h('tbody', {}, rows.map(([key, heading, ...cells]) => h('tr', { 'data-key': key }, h('th', { scope: 'row' }, heading),
    cells.map((cell, i) => h('td', { 'data-title': titles[i + 1] }, cell)))))));

export const back = () => h('a', { class: 'back', href: link('') }, '← Whole host');

// travel goes to the time at, with a span that starts at from if that is given. With neither, it goes to the present.
export const travel = times => dispatchEvent(new CustomEvent('travel', { detail: times }));

// whenLine says which sample is shown while looking back, and warns if that is far from the time asked for.
export function whenLine({ now, address: { at } }) {
  if (!now.past) return null;
  const time = Date.parse(now.time), far = Math.abs(at - time) > (now.judged ? 2000 * now.interval_seconds + MINUTE : 15 * MINUTE);
  return h('p', { class: 'then', id: 'then', 'data-key': 'then' }, 'As it was on ', h('strong', {}, `${moment(time, true)} ${zoneName(time)}`),
    far && `. Nothing was recorded at the time asked for: this is ${length(Math.abs(at - time))} ${time < at ? 'earlier' : 'later'}.`);
}

// glanceSpan is the one chosen, or else six hours, or less while history is shorter.
export function glanceSpan(now, { at, from }) {
  const to = at ?? Date.parse(now.time), held = to - Date.parse(now.oldest ?? now.time);
  return { from: from ?? to - (SPANS.find(span => span >= held && span >= 10e3 * now.interval_seconds) ?? SPANS.at(-1)), to };
}

export function tile(o, chart) {
  const state = standing(o), expected = `Expected ${amount(o.expected, o.unit)}`;
  return h('a', { class: `panel tile ${state.tone}`, href: link(`observable/${o.name}`), 'data-key': o.name, title: visible(o.description ?? '') },
    h('span', { class: 'name' }, o.name), h('strong', {}, amount(o.value, o.unit)), sparkline(chart),
    state.tone === 'calm' ? h('small', { class: 'soft' }, state.slight ? `${expected}; too small a change to matter` : expected) : h('small', { class: 'state' }, state.text));
}
