// Small pieces that several views share.
import { h } from './dom.js';
import { HOUR, amount, visible } from './format.js';
import { sparkline } from './plot.js';

const SPANS = [60e3, 5 * 60e3, 15 * 60e3, HOUR, 3 * HOUR, 6 * HOUR];

const has = (o, kind) => ['high', 'low'].find(direction => o.classes?.some(c => c.name === `${o.name}_${direction}_${kind}`));

// verdict puts an observable's or an incident's level in words. Its tone is critical, odd, unusual, calm or none.
export function verdict({ level, direction, limit }) {
  const arrow = direction === 'low' ? '▼' : '▲';
  if (limit) return { tone: 'critical', text: `${arrow} Past its limit` };
  switch (level) {
    case 'anomalous': return { tone: 'odd', text: `${arrow} Anomalous` };
    case 'dev3': case 'dev2': return { tone: 'unusual', text: `${arrow} ${level.at(-1)} deviations` };
    case 'dev1': return { tone: 'calm', text: `${arrow} 1 deviation` };
    case 'normal': return { tone: 'calm', text: 'Normal' };
    case 'learning': return { tone: 'none', text: 'Learning' };
    default: return { tone: 'none', text: 'No reading' };
  }
}

// standing is an observable's verdict, given that limits and held classes count too.
export function standing(o) {
  if (has(o, 'limit')) return verdict({ limit: true, direction: has(o, 'limit') });
  if (o.level !== 'anomalous' && has(o, 'anomalous')) return { tone: 'odd', text: 'Lately anomalous', held: true };
  return verdict(o);
}

export const badge = ({ tone, text }) => h('span', { class: `badge ${tone}` }, text);

export const section = (key, title, aside, ...content) =>
  h('section', { 'data-key': key, id: key }, h('div', { class: 'heading' }, h('h2', {}, title), aside), content);

export const facts = pairs =>
  h('dl', { class: 'facts' }, pairs.filter(Boolean).map(([term, value]) => h('div', {}, h('dt', {}, term), h('dd', {}, value))));

// choice is a button that sets one of the reader's choices.
export const choice = (choices, name, value, text) =>
  h('button', { type: 'button', 'data-choice': name, 'data-value': value, 'aria-pressed': String(choices[name] === value) }, text);

export const back = () => h('a', { class: 'back', href: '#/' }, '← Whole host');

// glanceSpan is six hours, or less while history is shorter.
export function glanceSpan(now) {
  const to = Date.parse(now.time), held = to - Date.parse(now.oldest ?? now.time);
  return { from: to - (SPANS.find(span => span >= held && span >= 10e3 * now.interval_seconds) ?? SPANS.at(-1)), to };
}

export function tile(o, chart) {
  const state = standing(o);
  return h('a', { class: `panel tile ${state.tone}`, href: `#/observable/${o.name}`, 'data-key': o.name, title: visible(o.description) },
    h('span', { class: 'name' }, o.name), h('strong', {}, amount(o.value, o.unit)), sparkline(chart),
    state.tone === 'calm' ? h('small', { class: 'soft' }, `Expected ${amount(o.expected, o.unit)}`) : h('small', { class: 'state' }, state.text));
}
